// libdw unwinds by the modules' tables. Where those end too soon, as in musl and in most code for
// 32-bit ARM, the rest of the stack is searched for return addresses. Stale ones lie there too, so
// one counts only if its call can have led to the frame before.
#include "record/open_calls.h"

#include <elfutils/libdwfl.h>
#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/machine.h"

namespace sonde::record {
namespace {

using capture::OpenCall;
using capture::StackSamples;

constexpr size_t kMostFrames = 100'000;
// The size of a frame whose caller is not known: more than it may take off the stack between calls.
constexpr uint64_t kOutermostFrame = 256;
constexpr uint64_t kAddressBits = (uint64_t{1} << 48) - 1;  // A signature lies above them.

// What an address belongs to.
struct Place {
  trace::ModuleId id = 0;
  const Unwindable* module = nullptr;
  uint64_t address = 0;
  const abi::Extent* extent = nullptr;

  // The call that returns to the next address.
  [[nodiscard]] const patch::KnownCall* call() const {
    if (module == nullptr) return nullptr;
    const auto found = std::ranges::lower_bound(module->calls, LinkAddress{address + 1}, {},
                                                &patch::KnownCall::end);
    return found != module->calls.end() && found->end.value == address + 1 ? &*found : nullptr;
  }
};

class Unwinder {
 public:
  Unwinder(const StackSamples& samples, Machine machine, const std::vector<Unwindable>& modules)
      : samples_(samples), machine_(machine), word_(word_size(machine)), modules_(modules) {
    for (const StackSamples::Module& each : samples.modules) {
      if (each.id >= modules.size() || !dwfl_) continue;
      Descriptor copy(dup(modules[each.id].file.get()));
      if (copy && dwfl_report_elf(dwfl_.get(), "", "", copy.get(), each.bias, true) != nullptr)
        copy.release();
    }
    has_tables_ = dwfl_ && dwfl_report_end(dwfl_.get(), nullptr, nullptr) == 0 &&
                  dwfl_attach_state(dwfl_.get(), nullptr, 1, &kThreadCallbacks, this);
  }

  capture::OpenCalls unwind(const StackSamples::Thread& thread) {
    if (samples_.stack_register >= thread.registers.size()) return {};
    thread_ = &thread;
    frames_.assign(1, {thread.pc, thread.registers[samples_.stack_register], true});
    seen_first_ = false;
    registers_ = thread.registers;
    if (const auto link = samples_.link_register; link && *link < registers_.size())
      registers_[*link] = without_marks(registers_[*link]);
    if (has_tables_) leave_plt();
    const size_t known = frames_.size();
    const bool has_ended =
        has_tables_ && dwfl_getthread_frames(dwfl_.get(), 1, take_frame, this) == 0;
    // Above a thread's true first frame there is nothing to find.
    if (!has_ended || frames_.size() == known || is_in_called_function(frames_.back())) recover();
    return name_frames();
  }

 private:
  struct Frame {
    uint64_t pc = 0;
    uint64_t sp = 0;
    bool is_interrupted = false;  // Else `pc` is a return address.

    [[nodiscard]] uint64_t instruction() const { return pc - (is_interrupted ? 0 : 1); }
  };

  [[nodiscard]] uint64_t without_marks(uint64_t pointer) const {
    if (machine_ == Machine::kArm) return pointer & ~uint64_t{1};
    return machine_ == Machine::kArm64 ? pointer & kAddressBits : pointer;
  }

  [[nodiscard]] Place place_of(const Frame& frame) const {
    const uint64_t address = without_marks(frame.pc) - (frame.is_interrupted ? 0 : 1);
    for (const StackSamples::Module& each : samples_.modules) {
      if (each.id >= modules_.size() || !modules_[each.id].range.contains({address - each.bias}))
        continue;
      Place place{each.id, &modules_[each.id], address - each.bias};
      const std::vector<abi::Extent>& extents = place.module->extents;
      const auto extent = std::ranges::upper_bound(
          extents, place.address, {}, [](const abi::Extent& one) { return one.span.end; });
      if (extent != extents.end() && extent->span.begin <= place.address) place.extent = &*extent;
      return place;
    }
    return {};
  }

  [[nodiscard]] std::optional<uint64_t> read(uint64_t address) const {
    for (const StackSamples::Piece& piece : thread_->pieces) {
      if (piece.bytes.size() < word_ || address - piece.address > piece.bytes.size() - word_)
        continue;
      uint64_t value = 0;
      std::memcpy(&value, &piece.bytes[address - piece.address], word_);
      return value;
    }
    return std::nullopt;
  }

  static int take_frame(Dwfl_Frame* frame, void* argument) {
    auto& self = *static_cast<Unwinder*>(argument);
    if (!std::exchange(self.seen_first_, true)) return DWARF_CB_OK;
    Frame next;
    if (!dwfl_frame_pc(frame, &next.pc, &next.is_interrupted) ||
        dwfl_frame_reg(frame, self.samples_.stack_register, &next.sp) != 0) {
      return DWARF_CB_ABORT;
    }
    // Without tables, libdw guesses by frame pointers.
    const Place place = self.place_of(next);
    const bool is_sound = place.module != nullptr && self.has_table_for(self.frames_.back());
    if (!is_sound || self.frames_.size() == kMostFrames) return DWARF_CB_ABORT;
    self.frames_.push_back(next);
    return DWARF_CB_OK;
  }

  // Most linkers write no tables for the PLT, where a thread is as its caller's call left it.
  void leave_plt() {
    const Frame top = frames_[0];
    if (has_table_for(top) || !is_in_plt(top.pc)) return;
    const auto link = samples_.link_register;
    if (link && *link >= registers_.size()) return;
    const Frame caller =
        link ? Frame{registers_[*link], top.sp} : Frame{read(top.sp).value_or(0), top.sp + word_};
    if (!has_table_for(caller)) return;
    frames_.push_back(caller);
    registers_[samples_.stack_register] = caller.sp;
  }

  [[nodiscard]] bool is_in_plt(Dwarf_Addr address) const {
    Dwfl_Module* module = dwfl_addrmodule(dwfl_.get(), address);
    Dwarf_Addr bias = 0;
    Elf* file = module == nullptr ? nullptr : dwfl_module_getelf(module, &bias);
    size_t names = 0;
    if (file == nullptr || elf_getshdrstrndx(file, &names) != 0) return false;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file, section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) == nullptr || (header.sh_flags & SHF_EXECINSTR) == 0 ||
          address - bias - header.sh_addr >= header.sh_size) {
        continue;
      }
      const char* text = elf_strptr(file, names, header.sh_name);
      const std::string_view name = text == nullptr ? "" : text;
      return name.starts_with(".plt") || name == ".iplt";
    }
    return false;
  }

  [[nodiscard]] bool has_table_for(const Frame& frame) const {
    const uint64_t address = frame.instruction();
    Dwfl_Module* module = dwfl_addrmodule(dwfl_.get(), address);
    Dwarf_Addr bias = 0;
    Dwarf_CFI* tables = module == nullptr ? nullptr : dwfl_module_eh_cfi(module, &bias);
    Dwarf_Frame* row = nullptr;
    if (tables == nullptr || dwarf_cfi_addrframe(tables, address - bias, &row) != 0) return false;
    free(row);  // NOLINT(cppcoreguidelines-no-malloc)
    return true;
  }

  // How well a call explains the frame at `callee`: 2 if it names its function, 1 if it may lead
  // there.
  static int fit(const Place& caller, const Place& callee) {
    const patch::KnownCall* call = caller.call();
    if (call == nullptr) return 0;
    const bool is_traced = callee.extent != nullptr;
    if (call->import != abi::kNoFunction)
      return caller.module != callee.module && !is_traced ? 2 : 1;
    if (call->target.value == 0) return 1;
    if (!is_traced || caller.module != callee.module) return 0;
    const auto& extents = callee.module->extents;
    const auto entered = std::ranges::lower_bound(
        extents, call->target.value, {}, [](const abi::Extent& each) { return each.span.begin; });
    const bool is_same =
        entered != extents.end() && entered->span.begin == call->target.value &&
        (&*entered == callee.extent ||
         (entered->function == callee.extent->function && entered->function != abi::kNoFunction));
    return is_same ? 2 : 0;
  }

  [[nodiscard]] bool is_in_called_function(const Frame& frame) const {
    const Place place = place_of(frame);
    return place.extent != nullptr &&
           std::ranges::any_of(place.module->calls, [&](const patch::KnownCall& call) {
             return call.target.value == place.extent->span.begin;
           });
  }

  // Tables mislead where an exception is about to land, since the unwinder has written the
  // handler's registers over its own saved ones. So the search also starts from before the first
  // call that does not fit, which may as well be a tail call, and the one that gets farther wins.
  void recover() {
    const auto doubt = std::ranges::adjacent_find(frames_, [&](const Frame& callee,
                                                               const Frame& caller) {
      const Place from = place_of(caller);
      return !caller.is_interrupted && from.call() != nullptr && fit(from, place_of(callee)) == 0;
    });
    std::vector<Frame> other;
    if (doubt != frames_.end()) other.assign(frames_.begin(), doubt + 1);
    search_the_rest();
    if (other.empty()) return;
    frames_.swap(other);
    search_the_rest();
    if (frames_.back().sp <= other.back().sp) frames_.swap(other);
  }

  void search_the_rest() {
    std::vector<Frame> candidates;
    if (const auto link = samples_.link_register;
        link && frames_.size() == 1 && *link < thread_->registers.size()) {
      candidates.push_back({thread_->registers[*link], frames_[0].sp});
    }
    for (uint64_t slot = frames_.back().sp; const auto word = read(slot); slot += word_) {
      const Frame frame{*word, slot + word_};
      if (place_of(frame).call() == nullptr) continue;
      // The link register has been saved there.
      if (candidates.size() == 1 && candidates[0].pc == *word && candidates[0].sp == frames_[0].sp)
        candidates.clear();
      candidates.push_back(frame);
    }
    constexpr ptrdiff_t kMostStale = 32;
    for (auto next = candidates.begin(); next != candidates.end();) {
      const Place callee = place_of(frames_.back());
      const auto fit_of = [&](const Frame& frame) { return fit(place_of(frame), callee); };
      auto best = std::ranges::max_element(
          next, next + std::min(kMostStale, candidates.end() - next), {}, fit_of);
      // An unwinder's own frames are large, and full of copies of return addresses.
      if (fit_of(*best) == 0 && callee.extent != nullptr)
        best = std::find_if(best, candidates.end(), [&](auto& each) { return fit_of(each) == 2; });
      if (best == candidates.end() || fit_of(*best) == 0) return;
      frames_.push_back(*best);
      next = best + 1;
    }
  }

  // A frame's stack pointer at its entry is its caller's, less any return address.
  [[nodiscard]] capture::OpenCalls name_frames() const {
    const uint64_t pushed = samples_.link_register ? 0 : word_;
    capture::OpenCalls open;
    for (size_t i = frames_.size(); i-- > 0;) {
      const Place place = place_of(frames_[i]);
      const bool is_traced = place.extent != nullptr && place.extent->function != abi::kNoFunction;
      const bool has_caller = i + 1 < frames_.size();
      const Frame caller = has_caller ? frames_[i + 1] : Frame{0, frames_[i].sp + kOutermostFrame};
      OpenCall call{.return_address = without_marks(caller.pc), .sp = caller.sp - pushed};
      const Place from = has_caller && !caller.is_interrupted ? place_of(caller) : Place{};
      const patch::KnownCall* made = from.call();
      // Unless the import is that function, it has called it back.
      if (made != nullptr && made->import != abi::kNoFunction &&
          (place.module == from.module || !is_traced)) {
        open.calls.push_back({from.id, made->import, call.return_address, call.sp});
        call = {.sp = std::min(call.sp - word_, frames_[i].sp + kOutermostFrame)};
      }
      if (is_traced)
        open.calls.push_back({place.id, place.extent->function, call.return_address, call.sp});
    }
    return open;
  }

  static bool read_for_libdw(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* out, void* argument) {
    Dwarf_Word& result = *out;
    const auto& self = *static_cast<Unwinder*>(argument);
    const std::optional<uint64_t> word = self.read(address);
    result = word.value_or(0);
    if (self.machine_ == Machine::kArm64 && self.place_of({result}).module != nullptr)
      result = self.without_marks(result);
    return word.has_value();
  }

  static bool start_for_libdw(Dwfl_Thread* thread, void* argument) {
    const auto& self = *static_cast<Unwinder*>(argument);
    dwfl_thread_state_register_pc(thread, self.frames_.back().instruction());
    return dwfl_thread_state_registers(thread, 0, self.registers_.size(), self.registers_.data());
  }

  static constexpr Dwfl_Callbacks kCallbacks = {.find_debuginfo = [](auto...) { return -1; }};
  static constexpr Dwfl_Thread_Callbacks kThreadCallbacks = {
      .next_thread = [](Dwfl*, void*, void**) { return 0; },
      .get_thread =
          [](Dwfl*, pid_t, void* self, void** thread) {
            *thread = self;
            return true;
          },
      .memory_read = read_for_libdw,
      .set_initial_registers = start_for_libdw};

  const StackSamples& samples_;
  Machine machine_;
  size_t word_;
  const std::vector<Unwindable>& modules_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> dwfl_{dwfl_begin(&kCallbacks), dwfl_end};
  bool has_tables_ = false;
  const StackSamples::Thread* thread_ = nullptr;
  std::vector<Frame> frames_;        // The innermost first.
  std::vector<uint64_t> registers_;  // Of the frame at which libdw starts.
  bool seen_first_ = false;
};

}  // namespace

std::vector<capture::OpenCalls> find_open_calls(const StackSamples& samples,
                                                const std::vector<Unwindable>& modules) {
  const auto* const machine = std::ranges::find(kMachines, Machine{samples.machine});
  if (machine == kMachines.end()) return {};
  Unwinder unwinder(samples, *machine, modules);
  std::vector<capture::OpenCalls> open;
  for (const StackSamples::Thread& thread : samples.threads)
    open.push_back(unwinder.unwind(thread));
  return open;
}

}  // namespace sonde::record
