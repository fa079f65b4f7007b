// The host's copies of one board's files, from which their plans are made.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/progress.h"
#include "remote/messages.h"
#include "symbols/debug_search.h"
#include "symbols/module_identity.h"

namespace sonde::record {

class BoardFiles {
 public:
  // A copy in the making. It has no name until it is known to be right.
  class Copy {
   public:
    Copy(const BoardFiles& files, const remote::PlanWanted& original);
    // A failure is kept for finish(), since the rest of the file is on its way in any case.
    void add(Bytes bytes);
    [[nodiscard]] bool is_too_long() const { return size_ > original_.size; }
    // Throws unless it has the original's content.
    Descriptor finish();

   private:
    const BoardFiles* files_;
    const remote::PlanWanted& original_;
    Descriptor file_;
    uint64_t size_ = 0;
    std::string failure_;
    std::optional<Progress> progress_;
  };

  // `symbols` are the paths of --symbols.
  BoardFiles(const std::string& host, std::vector<std::string> symbols);

  // Closed if the file must be fetched. Throws if what the board says of it cannot be true.
  Descriptor find(const remote::PlanWanted& original);

 private:
  [[nodiscard]] std::string name_of(const remote::PlanWanted& original) const;
  void forget_unused() const;

  // Each board has its own, so that none can plant a file for another.
  std::string folder_;
  symbols::DebugSearch search_;
  uint64_t copied_bytes_ = 0;
};

}  // namespace sonde::record
