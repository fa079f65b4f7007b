// Mapping symbols tell ARM from Thumb and both from data, but a stripped file has none, and no
// unwind tables for its C code either. To take data for code would corrupt the program, while code
// that is missed only goes untraced. So evidence is used from the best to the weakest:
//
//   1. Symbols, and all that their code reaches. Each load marks its literal as data.
//   2. Pointers that code computes or the loader relocates, and exception tables.
//   3. What is left between, but only where a trial proves it.
//
// Functions are told from labels at the end, when every way into each place is known.
#include "code/arm/surveyor.h"

#include <algorithm>
#include <cstring>

#include "binary/arm/tables.h"
#include "binary/stored_words.h"

namespace sonde::code::arm {
namespace {

using binary::Symbol;

std::optional<Text::Content> mapped_by(const Symbol& symbol) {
  const std::string_view name = symbol.name.substr(0, symbol.name.find('.'));
  if (name == "$a") return Text::kMappedArm;
  if (name == "$t") return Text::kMappedThumb;
  return name == "$d" ? std::optional(Text::kData) : std::nullopt;
}

class Surveyor {
 public:
  Surveyor(const binary::Module& module, const binary::FunctionList& list, Findings& found)
      : module_(module),
        list_(list),
        survey_(found.survey),
        text_(found.text),
        walker_(text_, survey_),
        index_(binary::arm::read_exception_index(module)) {}

  void run(Findings& found) {
    read_mapping_symbols();
    walk_stubs();
    walk_symbols();
    read_pointers();
    walk_references();
    for (const LinkRange range : module_.text()) walk_gaps(range);
    for (const LinkRange range : module_.text()) list_starts(range);
    if (list_.stripped) list_functions();
    found.has_thumb2 = binary::arm::needs_thumb2(module_).value_or(walker_.saw_thumb2);
    found.exclusives = std::move(walker_.exclusives);
    std::ranges::sort(found.exclusives, {}, &Op::address);
    found.references = std::move(walker_.references);
    std::ranges::stable_sort(found.references, {}, &Reference::unit);
  }

 private:
  void read_mapping_symbols() {
    for (const LinkRange range : module_.text()) {
      LinkAddress from = range.begin;
      Text::Content content = Text::kUnknown;
      const auto fill_to = [&](LinkAddress end) {
        if (content != Text::kUnknown) text_.fill(from.value & ~1U, end.value & ~1U, content);
        from = end;
      };
      for (auto symbol = std::ranges::lower_bound(list_.symbols, from, {}, &Symbol::address);
           symbol != list_.symbols.end() && symbol->address < range.end; ++symbol) {
        if (const std::optional<Text::Content> next = mapped_by(*symbol)) {
          fill_to(symbol->address);
          content = *next;
        }
      }
      fill_to(range.end);
    }
    // gold puts veneers between functions, and does not say what they are.
    LinkAddress from = module_.text().front().begin;
    const auto forget_code_to = [&](LinkAddress end) {
      for (uint64_t at = round_up(from.value, 2); at < end.value; at += 2) {
        const Text::Content content = text_.content(at);
        if (content == Text::kMappedArm || content == Text::kMappedThumb)
          text_.set(at, Text::kUnknown);
      }
    };
    for (const binary::Body& body : list_.bodies) {
      if (body.open_ended || list_.stripped) continue;
      forget_code_to(body.range.begin);
      from = body.range.end;
    }
    if (!list_.stripped) forget_code_to(module_.text().back().end);
    for (const Symbol& symbol : list_.symbols) {
      const LinkRange object{symbol.address, symbol.address + symbol.size};
      if (symbol.kind == Symbol::Kind::kObject &&
          text_.content(object.begin.value) == Text::kUnknown) {
        text_.add_data(object.begin.value, module_.bytes_in(object).size());
      }
    }
  }

  void walk_stubs() {
    for (const binary::Body& body : list_.bodies) {
      if (!body.stubs) continue;
      for (uint64_t at = round_up(body.range.begin.value, 4); at < body.range.end.value; at += 4) {
        for (const bool thumb : {false, true}) {
          const Place place = Place::at(at, thumb);
          if (text_.read(place, unit_) &&
              unit_.last().kind == (thumb ? Kind::kToArm : Kind::kStub)) {
            enter(place);
          }
        }
      }
    }
  }

  void walk_symbols() {
    std::vector<Place> entries;
    if (module_.is_program() || module_.entry_is_thumb()) {
      entries.push_back(Place::at(module_.entry().value, module_.entry_is_thumb()));
    }
    for (const Symbol& symbol : list_.symbols) {
      if (symbol.kind == Symbol::Kind::kFunction || symbol.kind == Symbol::Kind::kIfunc) {
        entries.push_back(Place::at(symbol.address.value, symbol.thumb));
      }
    }
    for (const Place entry : entries) text_.add_entry(entry);
    for (const Place entry : entries) walker_.walk(entry, true);
  }

  void enter(Place place) {
    text_.add(place.address(), Text::kEntry);
    walker_.walk(place, true);
  }

  void read_pointers() {
    stored_ = module_.relocations().pointers;
    // Packed relocations are not listed, and a fixed program needs none.
    binary::each_stored_word(module_, false, [&](LinkAddress word, bool) {
      if (text_.content(word.value) == Text::kOutside) return;
      suggest(word.value);
    });
  }

  void suggest(uint32_t pointer) {
    survey_.pinned.add(LinkAddress{pointer & ~1U});
    text_.add(pointer, Text::kSuggested);
    suggested_.push_back({pointer});
  }

  // Code that a pointer leads to may have more pointers.
  void walk_references() {
    for (const LinkAddress pointer : stored_) follow_pointer(pointer.value, true);
    for (const binary::arm::IndexEntry& entry : index_) {
      const auto begin = static_cast<uint32_t>(entry.begin.value);
      if (entry.unwinds && text_.content(begin) == Text::kUnknown) guess(begin, true);
      for (const binary::Landing& landing : entry.landings) {
        const auto pad = static_cast<uint32_t>(landing.pad.value);
        survey_.pinned.add(landing.pad);
        text_.add(pad, Text::kLabel);
        if (text_.is_start(begin)) pads_.push_back(Place::at(pad, text_.place_of(begin).thumb()));
      }
    }
    for (const Place pad : pads_) walker_.walk(pad, false);
    follow_new_pointers();
  }

  void follow_new_pointers() {
    while (!walker_.pointers.empty()) {
      const uint32_t pointer = walker_.pointers.back();
      walker_.pointers.pop_back();
      if (module_.position_independent()) {
        follow_pointer(pointer, false);
      } else {
        suggest(pointer);
      }
    }
  }

  // An even address may be that of data, of ARM code, or of a label in Thumb code.
  void follow_pointer(uint32_t pointer, bool is_stored) {
    const Place place{pointer};
    if (text_.content(place.address()) == Text::kOutside) return;
    suggest(pointer);
    if (text_.content(place.address()) != Text::kUnknown) return;
    if (const Verdict verdict = try_out(text_, place);
        verdict.decodes && (verdict.proven || (place.thumb() && !verdict.borrows))) {
      return walker_.walk(place, !verdict.borrows);
    }
    if (!is_stored || place.thumb()) return;
    const Place label = Place::at(pointer, true);
    const Verdict verdict = try_out(text_, label);
    if (verdict.decodes && verdict.proven && verdict.borrows) walker_.walk(label, false);
  }

  // Tries for a function in each state. With a `hint` that one starts here, less proof will do.
  bool guess(uint32_t address, bool hint) {
    std::optional<Place> likely;
    for (const bool thumb : {false, true}) {
      const Place place = Place::at(address, thumb);
      // Random words are seldom unconditional.
      if (!text_.read(place, unit_) || unit_.all[0].condition != kAlways) continue;
      const Verdict verdict = try_out(text_, place);
      if (verdict.is_function()) {
        likely = place;
        break;
      }
      if (hint && verdict.decodes && !verdict.borrows && thumb == in_thumb_ && !likely) {
        likely = place;
      }
    }
    if (!likely) return false;
    guessed_.push_back(*likely);
    walker_.walk(*likely, true);
    return true;
  }

  void walk_gaps(LinkRange range) {
    bool at_border = true;  // Nothing but fill has come since what is known.
    const auto end = static_cast<uint32_t>(range.end.value);
    for (uint32_t at = round_up(range.begin.value, 2); at + 1 < end; at += 2) {
      const Text::Content content = text_.content(at);
      if (content >= Text::kArm) {
        if (content <= Text::kThumb) in_thumb_ = content == Text::kThumb;
        at_border = true;
      } else if (text_.number_at(at, 2) == 0 && (in_thumb_ || text_.number_at(at & ~3U, 4) == 0)) {
        continue;
      } else if (content != Text::kUnknown) {
        walker_.walk(Place::at(at, content == Text::kMappedThumb), false);
      } else if (at_border && add_fill(at)) {
        continue;
      } else {
        const binary::Body* body = at_border ? list_.body_at({at}) : nullptr;
        const bool suggested = text_.has(at, Text::kSuggested);
        const bool worth_it =
            (at_border && (body == nullptr || !body->stubs)) || suggested || may_be_prologue(at);
        if (worth_it && guess(at, at_border && suggested)) follow_new_pointers();
        at_border = text_.is_start(at);
      }
    }
    follow_new_pointers();
  }

  bool add_fill(uint32_t at) {
    for (const bool thumb : {in_thumb_, !in_thumb_}) {
      const Place place = Place::at(at, thumb);
      if (text_.read(place, unit_) && unit_.last().kind == Kind::kNop && !unit_.has_if_then) {
        text_.add_code(place, unit_.end());
        survey_.notable.add(LinkAddress{at});
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] bool may_be_prologue(uint32_t at) const {
    const uint32_t word = text_.number_at(at, 4).value_or(0);
    return (word & 0xff00) == 0xb500 || (word & 0x4000ffff) == 0x4000e92d ||  // push {..., lr}
           is_arm_prologue(word);
  }

  // What is still unknown may yet be code, whose branches cannot be changed.
  void list_starts(LinkRange range) {
    bool thumb = false;
    const auto end = static_cast<uint32_t>(range.end.value);
    for (uint32_t at = round_up(range.begin.value, 2); at + 1 < end; at += 2) {
      if (text_.is_start(at)) {
        thumb = text_.content(at) == Text::kThumb;
        const LinkAddress begin{at};
        for (; at + 1 < end && text_.holds_code(at); at += 2) {
          if (text_.is_start(at)) survey_.starts.add(LinkAddress{at});
        }
        survey_.code.add({begin, {at}});
        at -= 2;
      } else if (text_.content(at) == Text::kUnknown && text_.read(Place::at(at, thumb), unit_)) {
        const Op& op = unit_.last();
        if (op.is_branch() || op.kind == Kind::kCall)
          survey_.pinned.add(LinkAddress{op.target & ~1U});
        if (unit_.falls_through() && op.bits != 0) survey_.pinned.add(LinkAddress{unit_.end()});
        at = unit_.end() - 2;
      }
    }
  }

  [[nodiscard]] bool may_start_function(Place place) {
    return text_.is_code(place) && !text_.has(place.address(), Text::kFallenTo) &&
           text_.read(place, unit_) && unit_.last().kind != Kind::kNop;
  }

  void list_functions() {
    std::vector<Place> starts;
    const auto consider = [&](Place place) {
      if (text_.has(place.address(), Text::kEntry) || text_.has(place.address(), Text::kLabel) ||
          !may_start_function(place) || try_out(text_, place).borrows) {
        return;
      }
      text_.add(place.address(), Text::kEntry);
      starts.push_back(place);
    };
    // Thumb-1 has no other long jump than a call.
    const bool has_long_jump = walker_.saw_thumb2;
    for (const Place place : walker_.called) {
      if (!text_.is_code(place) || text_.has(place.address(), Text::kFallenTo)) continue;
      if (has_long_jump || !place.thumb() || !is_far_label(place)) starts.push_back(place);
    }
    if (module_.is_program()) {
      starts.push_back(Place::at(module_.entry().value, module_.entry_is_thumb()));
    }
    std::ranges::for_each(guessed_, consider);
    for (const binary::arm::IndexEntry& entry : index_) consider(text_.place_of(entry.begin.value));
    // A number may point at a label by chance.
    std::vector<uint32_t> branched_to;
    for (const Walker::Jump& jump : walker_.bare_jumps) {
      if (jump.conditional) branched_to.push_back(jump.to.pointer);
    }
    std::ranges::sort(branched_to);
    const auto is_branched_to = [&](Place place) {
      return std::ranges::binary_search(branched_to, place.pointer);
    };
    for (const Place place : suggested_) {
      if (module_.position_independent() || !is_branched_to(place)) consider(place);
    }
    // A tail call passes over the entry of another function, or leads to a prologue of its own.
    std::vector<uint32_t> entries;
    for (size_t known = SIZE_MAX, rounds = 0; known != starts.size() && rounds < 4; ++rounds) {
      known = starts.size();
      entries.clear();
      for (const Place place : starts) entries.push_back(place.address());
      for (const binary::Body& body : list_.bodies) entries.push_back(body.range.begin.value);
      std::ranges::sort(entries);
      for (const Walker::Jump& jump : walker_.bare_jumps) {
        if (text_.has(jump.to.address(), Text::kEntry) || !may_start_function(jump.to)) continue;
        if (std::ranges::upper_bound(entries, jump.from) !=
                std::ranges::upper_bound(entries, jump.to.address()) ||
            (rounds == 0 && !is_branched_to(jump.to) && try_out(text_, jump.to).makes_frame)) {
          consider(jump.to);
        }
      }
    }
    std::ranges::sort(starts, {}, &Place::pointer);
    for (const Place place : starts) add_function(place);
  }

  [[nodiscard]] bool is_far_label(Place place) const {
    return text_.has(place.address(), Text::kLabel) || try_out(text_, place).borrows;
  }

  void add_function(Place place) {
    const LinkAddress address{place.address()};
    const binary::Body* body = list_.body_at(address);
    const bool is_known = body != nullptr && (!body->open_ended || body->range.begin == address);
    if (is_known || !text_.read(place, unit_) || unit_.last().kind == Kind::kStub ||
        (!survey_.functions.empty() && survey_.functions.back().address == address)) {
      return;
    }
    survey_.functions.push_back({.address = address, .thumb = place.thumb()});
  }

  const binary::Module& module_;
  const binary::FunctionList& list_;
  Survey& survey_;
  Text& text_;
  Walker walker_;
  std::vector<binary::arm::IndexEntry> index_;
  std::vector<LinkAddress> stored_;
  std::vector<Place> suggested_;
  std::vector<Place> guessed_;
  std::vector<Place> pads_;
  bool in_thumb_ = false;  // The state of the code before the gap in hand.
  Unit unit_;
};

}  // namespace

Findings::Findings(const binary::Module& module, const binary::FunctionList& list)
    : survey(text_bounds(module)), text(module) {
  Surveyor(module, list, *this).run(*this);
}

}  // namespace sonde::code::arm
