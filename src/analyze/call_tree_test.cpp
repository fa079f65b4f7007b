#include "analyze/call_tree.h"

#include <gtest/gtest.h>

#include <random>

#include "analyze/diff_paths.h"
#include "analyze/profile.h"
#include "analyze/tree_walk.h"
#include "trace/script_test.h"

namespace sonde::analyze {
namespace {

constexpr size_t kRoom = 2000;

// Thousands of light paths through a dozen functions, and then one heavy path.
Model bushy(unsigned seed) {
  std::mt19937 random(seed);
  trace::Script script("main{");
  size_t depth = 0;
  for (int event = 0; event < 40'000 || depth > 0; ++event) {
    const bool enters = event < 40'000 && depth < 9 && (depth == 0 || random() % 2 == 0);
    script.add(enters ? fmt::format("1 f{}{{", random() % 12) : "1 }");
    enters ? ++depth : --depth;
  }
  return Model(script.add("late{ f1{ f2{ 9000 } } } }").open());
}

CallTree tree_of(const Scope& scope, TreeBounds bounds) {
  CallTree result;
  make_call_trees(
      scope, [&](CallTree& tree) { result = std::move(tree); }, bounds);
  return result;
}

// Calls, total and self time, by path.
using Lines = std::map<std::string, std::array<uint64_t, 3>>;

Lines lines_of(const Scope& scope, TreeBounds bounds, const TreeView& view = {}) {
  Lines lines;
  std::vector<std::string> paths = {""};
  walk_tree(scope, tree_of(scope, bounds), view, [&](const TreeLine& line) {
    if (line.callee == kNoCallee) return;
    paths.resize(line.depth + 1);
    paths.push_back(paths.back() + "/" + scope.model().callee(line.callee).name);
    lines[paths.back()] = {line.weight.calls, line.weight.total, line.weight.self};
  });
  return lines;
}

TEST(FullTree, HasTheHeavyPathsWithTheirWholeWeights) {
  const Model model = bushy(1);
  const Scope scope(model, {});
  const Lines all = lines_of(scope, {});
  const Lines some = lines_of(scope, {.most_paths = kRoom});
  ASSERT_GT(all.size(), 3 * kRoom);
  EXPECT_LE(some.size(), kRoom + model.callees().size());
  EXPECT_TRUE(some.contains("/main/late/f1/f2"));
  for (const auto& [path, weight] : some) {
    EXPECT_TRUE(path.starts_with("/(other paths)") || weight == all.at(path)) << path;
  }
}

TEST(FullTree, AddsUpToTheReport) {
  const Model model = bushy(2);
  const Scope scope(model, {});
  Lines rows;
  make_profiles(scope, [&](const Profile& profile) {
    for (const Row& row : profile.rows) {
      rows["/" + model.callee(row.callee).name] = {row.calls, row.total, row.self};
    }
  });
  EXPECT_EQ(lines_of(scope, {.most_paths = kRoom}, {.callers = true, .most_depth = 1}), rows);
}

TEST(FullTree, NeedsRoomOnlyBelowAFunction) {
  const Model model = bushy(3);
  for (const std::string function : {"late", "f5"}) {
    const Scope scope(model, {.function = function});
    const Lines all = lines_of(scope, {});
    EXPECT_EQ(lines_of(scope, {true, all.size() + model.callees().size()}), all);
  }
}

TEST(FullTree, MakesNoPathNewInADiff) {
  const Model model = bushy(4);
  const Scope scope(model, {});
  const Matching matching = match_callees({&model, &model});
  const JointTree joint = join_trees(
      {&model, &model}, matching,
      {tree_of(scope, {.most_paths = kRoom}), tree_of(scope, {.most_paths = 2 * kRoom})});
  EXPECT_NE(joint.other_paths, kRootNode);
  for (const JointNode& node : joint.nodes) {
    EXPECT_FALSE(node.is_one_sided());
    EXPECT_EQ(node.calls[kOld], node.calls[kNew]);
    EXPECT_EQ(node.net[kOld], node.net[kNew]);
  }
}

}  // namespace
}  // namespace sonde::analyze
