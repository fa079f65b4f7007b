// All that the page shows, from the analyses that the text commands use.
//
// Run one after the other, those would play the trace six times. So there are two passes, on a
// thread each, while a third reads the static graph: one sums the paths and draws the timeline, and
// one is that of `why`. The profile, the trees and the graph's counts all follow from those.
#pragma once

#include "analyze/overlay.h"
#include "analyze/profile.h"
#include "view/slow_calls.h"
#include "view/timeline.h"
#include "view/trends.h"
#include "view/view.h"

namespace sonde::view {

struct Findings {
  explicit Findings(const Request& request);

  analyze::Scope rooted;  // With the request's function,
  analyze::Scope scope;   // and without.
  analyze::Profile profile;
  Packer trees;
  bool has_all_paths = true;
  Sketch sketch;
  Trends trends;
  SlowCalls slow;
  std::vector<CloseUp> close_ups;
  std::optional<analyze::Overlay> overlay;
  std::string why_no_overlay;

 private:
  struct Paths;

  std::vector<analyze::SiteCount> play();
  Paths follow_paths();
  std::vector<analyze::SiteCount> add_up_rows(const Paths& paths, const analyze::Survey& survey);
  void add_up_trees(const Paths& paths);
};

}  // namespace sonde::view
