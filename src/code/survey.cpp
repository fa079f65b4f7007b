// The part of CodeMap that takes over a survey.
#include "code/survey.h"

#include "code/code_map.h"

namespace sonde::code {

void CodeMap::take_survey() {
  survey_ = cpu_.survey(module_, functions_);
  pinned_.add(survey_->pinned);
  for (const LinkAddress jump : survey_->unclear_jumps) {
    if (const binary::Body* body = functions_.body_at(jump)) irregular_.add(body->range);
  }
}

// The range is `live` if control reaches its start.
void CodeMap::scan_surveyed(LinkRange range, bool live) {
  batch_.clear();
  cpu_.decode_all(module_.bytes_in(range), range.begin, batch_);
  LinkAddress end = range.begin;
  for (const Instruction& in : batch_) {
    live = live && in.address == end;
    end = in.end();
    starts_.add(in.address);
    code_.add(in.range());
    if (in.flow == Flow::kFill && !live) {
      add_fill(in.range());
      continue;
    }
    live = in.falls_through();
    if (in.is_call()) ++call_count_;
    if (in.operand == Operand::kShortBranch || in.operand == Operand::kNearBranch) {
      if (bounds_.contains(in.target)) add_branch(in);
    } else if (in.refers_to_data() && import_at(in.target) != nullptr) {
      slot_uses_.push_back(in);
    }
  }
  if (listener_) listener_(batch_, true);
}

bool is_surveyed(const binary::Module& module) {
  const std::unique_ptr<Cpu> cpu = make_cpu(module.machine(), module.word_size());
  return cpu && cpu->conventions().needs_survey;
}

size_t add_surveyed_functions(const binary::Module& module, binary::FunctionList& list) {
  if (!list.stripped || module.text().empty()) return 0;
  const std::unique_ptr<Cpu> cpu = make_cpu(module.machine(), module.word_size());
  const std::vector<binary::Symbol>& starts = cpu->survey(module, list)->functions;
  binary::add_unnamed_functions(module, starts, list);
  return starts.size();
}

}  // namespace sonde::code
