// The part of CodeMap that takes over a survey.
#include "code/survey.h"

#include "code/code_map.h"

namespace sonde::code {

void CodeMap::take_survey() {
  survey_ = cpu_.survey(module_, functions_);
  starts_.add(survey_->starts);
  code_.add(survey_->code);
  pinned_.add(survey_->pinned);
  for (const LinkAddress jump : survey_->unclear_jumps) {
    if (const binary::Body* body = functions_.body_at(jump)) irregular_.add(body->range);
  }
  const LinkAddress end = bounds_.end;
  for (LinkAddress at = bounds_.begin; (at = survey_->notable.first_in({at, end})) != end;
       at = at + 1) {
    const Instruction in = cpu_.decode(module_.bytes_at(at), at);
    if (in.is_call()) ++call_count_;
    if (in.operand == Operand::kShortBranch || in.operand == Operand::kNearBranch) {
      if (bounds_.contains(in.target)) add_branch(in);
    } else if (in.refers_to_data() && import_at(in.target) != nullptr) {
      slot_uses_.push_back(in);
    } else if (in.flow == Flow::kFill &&
               ((!fill_.empty() && fill_.back().end == at) || !falling_into(at))) {
      const binary::Body* body = functions_.body_at(at);
      if (body == nullptr || body->range.begin != at) add_fill(in.range());
    }
  }
}

void CodeMap::tell_surveyed(LinkRange range) {
  if (!listener_) return;
  batch_.clear();
  cpu_.decode_all(module_.bytes_in(range), range.begin, batch_);
  listener_(batch_, true);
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
