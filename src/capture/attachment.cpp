#include "capture/attachment.h"

#include <algorithm>
#include <set>

#include "base/duration.h"
#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"
#include "capture/ring_sizes.h"
#include "inject/bootstrap.h"
#include "inject/stacks.h"

namespace sonde::capture {
namespace {

using inject::Resident;

constexpr int kMostTries = 20;
// For the unwinder, of all threads together and of each.
constexpr size_t kMostSampledBytes = 4 << 20;
constexpr size_t kLeastSampledBytes = 16 << 10;

// Gives the hooks that stay.
std::vector<RunRange> end_recording_of(pid_t pid, const inject::Agents& agents,
                                       const inject::Idle& idle) {
  const pid_t tid = inject::live_thread(pid);
  const inject::AgentImage& image =
      agents.for_machine(static_cast<uint16_t>(inject::machine_of_process(tid)));
  const inject::Memory memory(tid);
  const auto agent = Resident::find(memory, inject::memory_areas(tid), image);
  if (!agent) return {};
  if (agent->ledger().is_connected != 0) {
    if (const pid_t recorder = agent->live_recorder()) {
      fail("another sonde is recording it, process {}\nEnd that recording first", recorder);
    }
    inject::Hold hold(pid, image.machine(), idle);
    // It may have run another program meanwhile.
    const auto held =
        Resident::find(hold.memory(), inject::memory_areas(hold.threads().front().tid()), image);
    if (held && held->live_recorder() == 0) inject::unpatch_held(hold, *held);
  }
  std::vector<RunRange> hooks;
  for (const Resident::Region& hook : agent->regions(abi::kHook)) hooks.push_back(hook.range);
  return hooks;
}

}  // namespace

Attachment::Attachment(Parts parts, pid_t pid)
    : parts_(std::move(parts)),
      pid_(pid),
      code_(parts_.catalog, parts_.plans, parts_.idle, parts_.layers.has(Layer::kSyscall)) {}

void Attachment::attach(const Settled& settled, const Task::Began& began) {
  for (int tries = 1;; ++tries) {
    const std::vector<RunRange> hooks = end_recording_of(pid_, parts_.agents, parts_.idle);
    const pid_t tid = inject::live_thread(pid_);
    machine_ = inject::machine_of_process(tid);
    try {
      code_.plan(tid, machine_, hooks);
    } catch (const Error&) {
      if (code_.is_current(inject::memory_areas(tid)) || tries == kMostTries) throw;
      continue;
    }
    if (const std::string& reason = code_.program().plan.refusal; !reason.empty()) {
      add_tasks(inject::threads_of(pid_));
      caught_.at(0).task->lacks_probes({});
      settled(Refusal{reason, ""});
      break;
    }
    if (tries == 1) settled(std::nullopt);
    if (enter()) break;
    if (tries == kMostTries)
      fail("it keeps loading or unloading code\nTry again once it has settled");
  }
  began(start_);
  begin_tasks();
}

void Attachment::prepare_space() {
  const pid_t tid = inject::live_thread(pid_);
  if (space_ != nullptr) space_->pending.clear();  // Of a try that came to nothing.
  space_ = parts_.spaces.add(tid, std::string(file_name(code_.path())), kLargestRing);
  space_->nested = inject::thread_status(tid).value_or(inject::ThreadStatus{}).nested;
  space_->layout.program = code_.program().id;
  space_->layout.image = &parts_.agents.for_machine(code_.program().plan.machine);
  space_->first_sites = first_sites_for(code_.program().plan, true);
  space_->prepare_first_ring();

  std::optional<Refusal> untimed = why_not_to_redirect(code_.program().plan);
  if (code_.is_static() && hides_its_unwinder(code_.program().plan, code_.path())) {
    untimed = {"it is static and stripped, so an exception could not pass a timed call",
               "start it with sonde, or give its names with --symbols"};
  }
  space_->layout.may_redirect = !untimed;
  if (untimed) note_untimed(parts_.catalog, parts_.layers, code_.path(), *untimed);
}

// Returns false if the process is no longer as it was planned for.
bool Attachment::enter() {
  prepare_space();
  parts_.session.prepare(pid_);
  const auto stopped = std::chrono::steady_clock::now();
  inject::Hold hold(pid_, machine_, parts_.idle);
  inject::lender(hold);
  const auto areas = inject::memory_areas(hold.threads().front().tid());
  if (!code_.is_current(areas)) return false;
  inject::check_threads(hold, parts_.clock.is_kernels());

  bool has_old_hooks = false;
  const Resident agent = load_agent(hold, areas, has_old_hooks);
  const auto prepared =
      std::exchange(space_->prepared, std::nullopt).value_or(std::vector<inject::Prepared>());
  inject::make_way(hold, prepared);
  sample_stacks(hold, agent);
  inject::patch_held(hold, agent, prepared, has_old_hooks);

  std::vector<pid_t> threads;
  for (const inject::HeldThread& thread : hold.threads()) threads.push_back(thread.tid());
  add_tasks(threads);
  for (size_t i = 0; const inject::HeldThread& thread : hold.threads())
    caught_[i++].call = thread.call();
  hold.release();
  parts_.catalog.note(
      {trace::Note::Weight::kAside, "what the process did before sonde attached",
       fmt::format("attaching stopped it for {}",
                   format_duration((std::chrono::steady_clock::now() - stopped).count())),
       ""});
  return true;
}

Resident Attachment::load_agent(inject::Hold& hold, std::span<const inject::MemoryArea> areas,
                                bool& has_old_hooks) {
  const inject::AgentImage& image = *space_->layout.image;
  const std::optional<Resident> old = Resident::find(hold.memory(), areas, image);
  if (old && old->ledger().is_connected != 0) fail("another sonde has just attached to it");
  if (old) {
    old->forget_unmapped(areas);
    has_old_hooks = !old->regions(abi::kHook).empty();
    space_->layout.left_behind = old->regions(abi::kTracerCode | abi::kHook | abi::kCancellable);
    // No stack can be unwound from within its stubs and thunks. Later, a thread that went on from
    // there would wait for us in the new agent.
    const auto is_in_old_code = [&](inject::HeldThread& thread) {
      return !thread.call() &&
             space_->layout.was_left(abi::kTracerCode, {thread.pc(), thread.pc() + 1});
    };
    hold.nudge(is_in_old_code, std::chrono::milliseconds(200));
  }
  const bool shows_data = reading_implies_running(hold.threads().front().tid());
  has_own_code_ = !shows_data && std::ranges::any_of(areas, [&](const inject::MemoryArea& area) {
    return area.executable && area.inode == 0 && area.path.empty() &&
           std::ranges::none_of(space_->layout.left_behind, [&](const auto& region) {
             return region.range.overlaps(area.range);
           });
  });
  std::vector<inject::CodeSegment> segments;
  for (const AddressSpace::Pending& module : code_.modules()) segments.push_back(module.segment);
  const RunAddress spare =
      old ? RunAddress{}
          : inject::spare_code(hold.memory(), segments, areas, image.head().errands.way_back_size);

  inject::HeldThread& thread = inject::lender(hold);
  const std::shared_ptr<Task> task =
      parts_.tasks.get(pid_, thread.tid(), parts_.clock.read().ticks);
  task->mute([](Ticks) {});
  task->enter_space(space_);
  space_->pid = thread.tid();  // Who will ask.
  space_->pending = code_.modules();
  space_->prepared.emplace();

  inject::Loan loan(hold, thread);
  const Resident agent = Resident::install(loan, hold.memory(), image, old, spare);
  agent.change_ledger([&](abi::Ledger& ledger) {
    ledger.mailbox_segment = space_->first_segment.id();
    ledger.cookie = space_->first_segment.offer_to(thread.tid());
  });
  agent.run(loan, abi::Ledger::Errand::kJoin);
  space_->pid = pid_;
  if (agent.ledger().has_failed != 0 || task->ring() == nullptr) {
    fail(
        "its agent could not start: a sandbox or a limit forbids shared memory\n"
        "Run it with its sandbox off, or raise its `ulimit -v`");
  }
  task->drain_all(parts_.clock.read().ticks);
  return agent;
}

void Attachment::add_tasks(std::span<const pid_t> threads) {
  if (const kernel::Coverage events = parts_.session.start(threads); !events.reason.empty()) {
    parts_.catalog.gap("the kernel's events of some threads", events.reason, events.remedy);
  }
  start_ = parts_.clock.read().ticks;
  for (const pid_t tid : threads) caught_.push_back({parts_.tasks.get(pid_, tid, start_)});
}

// The unwinder knows neither the copies nor the stubs of an earlier recording.
void Attachment::sample_stacks(inject::Hold& hold, const Resident& agent) {
  const auto areas = inject::memory_areas(hold.threads().front().tid());
  const inject::ThreadAbi& cpu = inject::thread_abi(machine_);
  const inject::StubReader stubs(hold, agent);
  const auto original = [&](uint64_t word) {
    if (stubs.is_return(word)) return stubs.real_return(word);
    return space_->layout.original_of({word}).value;
  };
  stacks_ = {.machine = static_cast<uint16_t>(machine_),
             .stack_register = static_cast<uint32_t>(
                 std::ranges::find(cpu.by_dwarf_number, cpu.sp) - cpu.by_dwarf_number.begin())};
  if (cpu.link) stacks_.link_register = *cpu.link;
  for (const auto& [end, module] : space_->layout.modules) {
    stacks_.modules.push_back({module.value.planned->id, module.value.bias});
  }
  const size_t most = std::max(kMostSampledBytes / hold.threads().size(), kLeastSampledBytes);
  for (const inject::HeldThread& thread : hold.threads()) {
    StackSamples::Thread& sample = stacks_.threads.emplace_back();
    sample.pc = original(thread.pc().value);
    for (const auto place : cpu.by_dwarf_number) {
      const uint64_t value = thread.plain().get(place);
      sample.registers.push_back(place == cpu.link || place == cpu.pc ? original(value) : value);
    }
    for (inject::Stacks::Piece& piece :
         inject::read_stacks(hold.memory(), machine_, areas, thread).pieces) {
      piece.bytes.resize(std::min(piece.bytes.size(), most / 8 * 8));
      for (size_t at = 0; at < piece.bytes.size(); at += word_size(machine_)) {
        const uint64_t word = original(inject::word_at(piece.bytes, at, machine_));
        std::memcpy(&piece.bytes[at], &word, word_size(machine_));
      }
      sample.pieces.push_back({piece.begin.value, {piece.bytes.begin(), piece.bytes.end()}});
    }
  }
}

void Attachment::begin_tasks() {
  std::vector<OpenCalls> open;
  if (!stacks_.threads.empty()) open = parts_.planner.unwind(std::exchange(stacks_, {}));
  open.resize(caught_.size());
  parts_.tasks.expect_agents();
  for (size_t i = 0; const auto& [task, call] : caught_) {
    if (code_.program().plan.refusal.empty()) task->enter_space(space_);
    if (i == 0) {
      task->flow().seed_descriptors(task->tid());
    } else {
      task->flow().files().share(caught_[0].task->flow().files());
    }
    task->begin_midway(frames_of(open[i++].calls), call, start_);
  }
  Task& first = *caught_[0].task;
  for (const AddressSpace::Pending& module : code_.modules()) {
    const std::string& reason = module.module.planned->plan.unprobed_syscalls;
    if (!reason.empty()) first.lacks_probes({"some system calls of " + code_.path(), reason});
  }
  if (has_own_code_ || code_.has_gaps()) {
    first.lacks_probes(
        {"the system calls of some code of " + code_.path(), "that code has no probes"});
  }
}

std::vector<Frame> Attachment::frames_of(std::span<const OpenCall> calls) const {
  constexpr uint64_t kLargestFrame = 1 << 30;
  std::vector<Frame> frames;
  uint64_t outer_sp = 0;
  for (const OpenCall& call : calls) {
    const auto module = std::ranges::find(code_.modules(), call.module,
                                          [](const auto& each) { return each.module.planned->id; });
    if (module == code_.modules().end()) continue;
    const PlannedModule& planned = *module->module.planned;
    const auto probe = std::ranges::find(planned.plan.probes, call.function, &abi::Probe::function);
    if (probe == planned.plan.probes.end() || probe->only_marks) continue;
    const FunctionId function = parts_.catalog.function(planned, *probe);
    Frame frame{
        .sp = call.sp << abi::kPayloadShift,
        .site = parts_.catalog.call_site(function, space_->layout.locate({call.return_address}), 0),
        .function = function,
        .code = function,
        .flags = Frame::kUntimed};
    // A handler on a stack of its own.
    if (!frames.empty() && outer_sp - call.sp >= kLargestFrame)
      frame.flags |= Frame::kRoot | Frame::kSignal;
    outer_sp = call.sp;
    frames.push_back(frame);
  }
  return frames;
}

std::vector<trace::Note> detach(std::vector<pid_t> processes, const inject::Agents& agents,
                                const inject::Idle& idle) {
  std::vector<trace::Note> notes;
  std::set<pid_t> done;
  // One that was forked since the recording ended has the patches too.
  for (; !processes.empty(); processes = inject::children_of(processes)) {
    std::erase_if(processes, [&](pid_t pid) { return !done.insert(pid).second; });
    for (const pid_t pid : processes) {
      try {
        if (inject::has_segment(inject::live_thread(pid), &inject::MemoryArea::executable))
          end_recording_of(pid, agents, idle);
      } catch (const Error& error) {
        if (!inject::is_alive(inject::live_thread(pid))) continue;
        notes.push_back({trace::Note::Weight::kGap,
                         fmt::format("process {} keeps its patches, which now record nothing", pid),
                         std::string(split(error.what(), '\n')[0]),
                         "restart it to be rid of them"});
      }
    }
  }
  return notes;
}

}  // namespace sonde::capture
