#include "trace/reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/progress.h"
#include "trace/chunk.h"
#include "trace/packing.h"
#include "trace/record_decoder.h"

namespace sonde::trace {
namespace {

constexpr size_t kBlockSize = size_t{64} << 10;

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Stops early at what is no trace, since /dev/zero has no end.
Descriptor copy_to_temporary_file(const Descriptor& source, const std::string& name) {
  const char* folder = std::getenv("TMPDIR");
  std::string path = fmt::format("{}/sonde-XXXXXX", folder != nullptr ? folder : "/tmp");
  Descriptor copy(mkostemp(path.data(), O_CLOEXEC));
  if (!copy) fail_errno("cannot make the temporary file {} to hold {}", path, name);
  unlink(path.c_str());

  std::string_view magic = bytes_of(FileHeader::kMagic);
  std::string block(kBlockSize, '\0');
  for (;;) {
    const ssize_t size = ::read(source.get(), block.data(), block.size());
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) fail_errno("cannot read {}", name);
    const std::string_view got(block.data(), static_cast<size_t>(size));
    write_all(copy.get(), {reinterpret_cast<const uint8_t*>(got.data()), got.size()}, path);
    const std::string_view opening = got.substr(0, magic.size());
    if (got.empty() || !magic.starts_with(opening)) return copy;
    magic.remove_prefix(opening.size());
  }
}

bool index_events(std::string_view payload, FileOffset offset, uint64_t hash,
                  RecordDecoder& decoder) {
  const std::optional<EventsPayload> events = parse_events(payload);
  if (!events) return false;
  const auto& numbers = events->numbers;
  decoder.add_events(static_cast<ThreadId>(numbers[kEventsThread]),
                     static_cast<uint32_t>(numbers[kEventsSequence]),
                     {.offset = offset,
                      .hash = hash,
                      .start = {numbers[kEventsStart]},
                      .last = {numbers[kEventsLast]},
                      .size = static_cast<uint32_t>(payload.size()),
                      .count = static_cast<uint32_t>(numbers[kEventsCount]),
                      .bare = static_cast<uint32_t>(numbers[kEventsBare])});
  return true;
}

}  // namespace

Reader::Reader(Descriptor file, std::string name) : file_(std::move(file)), name_(std::move(name)) {
  struct stat status = {};
  if (fstat(file_.get(), &status) != 0) fail_errno("cannot read {}", name_);
  if (S_ISDIR(status.st_mode)) fail("{} is a folder, and a trace is a file", name_);
  if (!S_ISREG(status.st_mode)) {
    file_ = copy_to_temporary_file(file_, name_);
    if (fstat(file_.get(), &status) != 0) fail_errno("cannot read {}", name_);
  }
  contents_.file_size = static_cast<uint64_t>(status.st_size);
  read_file_header();
  read_chunks();
  uint64_t bytes = 0;
  for (const ThreadEvents& thread : contents_.threads) {
    for (const EventChunk& chunk : thread.chunks) bytes += chunk.size;
  }
  Progress::expect(bytes);
}

std::string_view Reader::read(FileOffset offset, size_t size, std::string& buffer) const {
  // A recording may still be adding to the file. What counts is what was there at the start.
  size = std::min<uint64_t>(size, contents_.file_size - offset.value);
  if (buffer.size() < size) buffer.resize(size);
  for (size_t done = 0; done < size;) {
    const ssize_t got = pread(file_.get(), buffer.data() + done, size - done,
                              static_cast<off_t>(offset.value + done));
    if (got < 0 && errno != EINTR) fail_errno("cannot read {}", name_);
    if (got == 0) fail("{} changed while it was being read. Try again", name_);
    if (got > 0) done += static_cast<size_t>(got);
  }
  return {buffer.data(), size};
}

void Reader::read_file_header() {
  std::string buffer;
  const std::string_view bytes = read({}, sizeof(FileHeader), buffer);
  if (bytes.empty()) fail("{} is empty, so it is no trace. `sonde record` makes one", name_);
  const std::string_view magic = bytes_of(FileHeader::kMagic);
  if (!magic.starts_with(bytes.substr(0, magic.size()))) {
    fail("{} is not a sonde trace. `sonde record` makes one", name_);
  }
  FileHeader header;
  if (bytes.size() < sizeof header) fail("{} is cut off in its header. Record it again", name_);
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.major != FileHeader::kMajor) {
    fail("{} has trace format version {}, and this sonde reads version {}. {}", name_, header.major,
         FileHeader::kMajor, header.major == 0 ? "It is damaged" : "Use a newer sonde");
  }
  contents_.minor_version = header.minor;
}

void Reader::read_chunks() {
  RecordDecoder decoder(contents_);
  const FileOffset end{contents_.file_size};
  std::string buffer;
  FileOffset next{sizeof(FileHeader)};
  while (end - next >= sizeof(ChunkHeader)) {
    const FileOffset begin = next;
    const auto header = parse_chunk_header(read(begin, sizeof(ChunkHeader), buffer));
    if (!header) {
      next = find_chunk(begin + 1);
      contents_.damaged_bytes += next - begin;
      continue;
    }
    const FileOffset offset = begin + sizeof(ChunkHeader);
    if (header->payload_size > end - offset) break;
    next = offset + header->payload_size;

    const std::string_view payload = read(offset, header->payload_size, buffer);
    bool intact = hash_payload(payload) == header->payload_hash;
    if (header->kind == ChunkKind::kRecords) {
      intact = intact && decoder.add_records(payload);
    } else if (header->kind == ChunkKind::kEvents) {
      intact = intact && index_events(payload, offset, header->payload_hash, decoder);
    } else if (header->kind != ChunkKind::kTiming &&
               (header->flags & ChunkHeader::kMustUnderstand) != 0) {
      fail("{} holds data of kind {}, which this sonde does not know. Use a newer sonde", name_,
           static_cast<unsigned>(header->kind));
    }
    if (!intact) contents_.damaged_bytes += next - begin;
  }
  if (contents_.end) contents_.damaged_bytes += end - next;
  decoder.finish();
}

FileOffset Reader::find_chunk(FileOffset from) const {
  const std::string_view marker = bytes_of(ChunkHeader::kMarker);
  std::string buffer;
  for (; from.value < contents_.file_size; from = from + kBlockSize) {
    const std::string_view block = read(from, kBlockSize + sizeof(ChunkHeader), buffer);
    for (size_t at = block.find(marker); at < kBlockSize; at = block.find(marker, at + 1)) {
      if (parse_chunk_header(block.substr(at))) return from + at;
    }
  }
  return {contents_.file_size};
}

void Reader::load(const EventChunk& chunk, Need need, Columns& columns) const {
  Progress::advance(chunk.size);
  unpack(chunk, need, columns);
  if (need == Need::kOps || !columns.has_bare) return;
  std::call_once(estimates_->learnt, [this] { learn(); });
  estimates_->estimator.estimate(columns, contents_.clock);
}

// From the same chunks whatever is asked, so that all commands agree.
void Reader::learn() const {
  constexpr uint64_t kEventsToLearn = 16 << 20;
  constexpr uint64_t kEventsToFit = 4 << 20;
  if (contents_.clock.timing == Timing::kNone) return;
  for (const Site& site : contents_.sites) estimates_->estimator.add(site);
  uint64_t all = 0;
  for (const ThreadEvents& thread : contents_.threads) {
    for (const EventChunk& chunk : thread.chunks) all += chunk.bare;
  }
  Columns columns;
  for (const auto& [use, wanted] :
       {std::pair(&Estimator::learn, kEventsToLearn), {&Estimator::fit, kEventsToFit}}) {
    uint64_t passed = 0;
    uint64_t taken = 0;
    for (const ThreadEvents& thread : contents_.threads) {
      for (const EventChunk& chunk : thread.chunks) {
        passed += chunk.bare;
        if (chunk.bare == 0 || taken > passed / (all / wanted + 1)) continue;
        taken += chunk.bare;
        unpack(chunk, Need::kAll, columns);
        (estimates_->estimator.*use)(columns, contents_.clock);
      }
    }
  }
}

void Reader::unpack(const EventChunk& chunk, Need need, Columns& columns) const {
  thread_local std::string buffer;
  const std::string_view payload = read(chunk.offset, chunk.size, buffer);
  const std::optional<EventsPayload> events = parse_events(payload);
  if (!events || hash_payload(payload) != chunk.hash) {
    fail("{} changed while it was being read. Try again", name_);
  }
  if (!unpack_events(*events, need == Need::kOps, columns)) {
    fail("{} is malformed: the events at byte {} do not unpack. Record it again", name_,
         chunk.offset.value);
  }
}

}  // namespace sonde::trace
