// Keeps plans between recordings.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "record/module_plan.h"
#include "record/private_folder.h"

namespace sonde::record {

class PlanCache {
 public:
  // With an empty path, or a folder that cannot be used, nothing is kept.
  explicit PlanCache(std::string path) : path_(std::move(path)) {}

  // What `make` gives, or has given for the same file and inputs.
  ModulePlan get(const Descriptor& file, const PlanInputs& inputs,
                 const std::function<ModulePlan()>& make);

 private:
  [[nodiscard]] std::optional<ModulePlan> find(const std::string& key) const;
  void keep(const std::string& key, const ModulePlan& plan) const;

  std::string path_;
  std::optional<PrivateFolder> folder_;  // Made when it is first needed.
};

}  // namespace sonde::record
