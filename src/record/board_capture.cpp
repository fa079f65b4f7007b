#include "record/board_capture.h"

#include "base/duration.h"
#include "remote/content.h"
#include "trace/chunk.h"
#include "trace/compression.h"

namespace sonde::record {
namespace {

// Each of these takes the host's memory.
constexpr size_t kMostModules = size_t{1} << 16;
constexpr size_t kMostSites = size_t{1} << 24;
constexpr size_t kMostReducedBytes = size_t{512} << 20;
constexpr size_t kLongestSiteName = 1024;

constexpr std::chrono::milliseconds kShortestWaitToTell{200};

void expect(bool is_so) {
  if (!is_so) fail("the board sent what a recorder would not");
}

bool are_whole_chunks(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto header = trace::parse_chunk_header(bytes);
    if (!header || bytes.size() - sizeof *header < header->payload_size) return false;
    bytes.remove_prefix(sizeof *header + header->payload_size);
  }
  return true;
}

}  // namespace

void BoardCapture::take(remote::ToHost message) {
  std::visit(
      [this](auto& value) {
        if constexpr (requires { this->handle(value); }) {
          handle(value);
        } else {
          expect(false);
        }
      },
      message);
}

void BoardCapture::handle(remote::PlanWanted& wanted) {
  expect(!wanted_ && wanted.file.role <= capture::ModuleFile::Role::kLibrary);
  wanted_ = std::move(wanted);
  plan([&] { return parts_.files.find(*wanted_); });
}

void BoardCapture::handle(const remote::FilePiece& piece) {
  expect(copy_.has_value());
  if (piece.packed.empty()) return plan([&] { return copy_->finish(); });
  const size_t size = trace::unpacked_size(piece.packed).value_or(0);
  expect(size > 0 && size <= remote::kBlockBytes && !copy_->is_too_long());
  std::vector<uint8_t> block(size);
  expect(trace::decompress(piece.packed, std::as_writable_bytes(std::span(block))));
  copy_->add(block);
}

// `open` gives the host's copy of the wanted file, if there is one yet.
void BoardCapture::plan(const std::function<Descriptor()>& open) {
  try {
    if (plans_sent_ == kMostModules) fail("a recording on a board has too many modules");
    wanted_->file.file = open();
    if (!wanted_->file.file) {
      copy_.emplace(parts_.files, *wanted_);
      return parts_.answer(remote::SendFile{});
    }
    const auto planned = parts_.planner.plan(std::move(wanted_->file));
    if (planned->id < plans_sent_) {
      parts_.answer(remote::SamePlan{planned->id});
    } else {
      plans_sent_ = planned->id + 1;
      remote::NewPlan answer{*planned};
      for (const auto& [function, rule] : parts_.names.watched_in(planned->id)) {
        answer.watched.push_back({function, static_cast<uint32_t>(rule)});
      }
      parts_.answer(std::move(answer));
    }
  } catch (const std::exception& error) {
    parts_.answer(remote::Failure{error.what()});
  }
  copy_.reset();
  wanted_.reset();
}

void BoardCapture::handle(const remote::RuleWanted& wanted) {
  expect(wanted.site.name.size() <= kLongestSiteName);
  parts_.answer(remote::RuleFound{parts_.names.rule_of(wanted.site)});
}

void BoardCapture::handle(const capture::StackSamples& stacks) {
  expect(!wanted_ && !has_started_ && stacks.modules.size() <= plans_sent_);
  parts_.answer(remote::Unwound{parts_.planner.unwind(stacks)});
}

void BoardCapture::handle(const trace::Site& site) {
  expect((!site.function || site.function->module < plans_sent_) &&
         (!site.from || site.from->module < plans_sent_));
  if (++sites_ <= kMostSites) parts_.planner.saw(site);
}

void BoardCapture::handle(const remote::Chunks& chunks) {
  expect(are_whole_chunks(chunks.bytes));
  if (!purpose_) return parts_.output.append(chunks.bytes);
  expect(reduced_.size() + chunks.bytes.size() <= kMostReducedBytes);
  reduced_ += chunks.bytes;
}

void BoardCapture::handle(const remote::ReducedBegins& begins) {
  expect(!purpose_ && has_started_ && begins.purpose <= capture::Reducer::Purpose::kFinal);
  purpose_ = begins.purpose;
}

void BoardCapture::handle(const remote::ReducedEnds& /*ends*/) {
  expect(purpose_.has_value());
  parts_.output.replace(*std::exchange(purpose_, std::nullopt), std::exchange(reduced_, {}));
}

void BoardCapture::handle(const remote::Started& /*started*/) {
  expect(!std::exchange(has_started_, true));
  parts_.observer.started();
}

void BoardCapture::handle(const remote::WaitsForDescendants& /*waits*/) {
  parts_.observer.waits_for_descendants();
}

void BoardCapture::handle(const remote::WaitsForProgram& /*waits*/) {
  parts_.observer.waits_for_program();
}

void BoardCapture::handle(const remote::Stopped& stopped) {
  expect(!std::exchange(has_stopped_, true));
  parts_.observer.stopped(stopped.end);
}

void BoardCapture::handle(const remote::Snapshot& snapshot) {
  expect(has_started_);
  parts_.observer.snapshot(snapshot.now);
}

void BoardCapture::handle(const remote::LinkUse& use) {
  if (use.waited < kShortestWaitToTell || use.waited < use.elapsed / 10) return;
  link_note_ = {
      trace::Note::Weight::kAside, "the link slowed the program",
      fmt::format("the recorder waited for it for {} of {}, and threads that filled their "
                  "buffers waited too, which the report counts as sonde's own pauses",
                  format_duration(use.waited.count()), format_duration(use.elapsed.count())),
      "--keep-slow and --last reduce on the board; --only and --skip trace less"};
}

void BoardCapture::handle(const trace::End& end) { end_ = end; }

}  // namespace sonde::record
