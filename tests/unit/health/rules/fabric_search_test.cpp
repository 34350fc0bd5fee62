#include <gtest/gtest.h>

#include <random>
#include <set>

#include "health/rules/fabric/search.hpp"
#include "util/format.hpp"

namespace muster::fabric_search_test {
namespace {

/// The share of full speed that a pair gets on a lane.
using Speed = std::function<double(size_t a, size_t b, size_t lane)>;

/// Each lane has its own leaves. With no size, leaves are not known.
health::Layout layout_of(size_t nodes, size_t leaf_size, size_t lanes) {
  health::Layout layout{.lanes = lanes};
  for (size_t hub = 0; hub < nodes * lanes; ++hub)
    layout.hubs.push_back(fmt("leaf{}.{}", hub / lanes, hub % lanes));
  for (size_t node = 0; node < nodes; ++node) {
    health::Layout::Member& member = layout.members.emplace_back(health::Layout::Member{fmt("n{}", node)});
    for (size_t lane = 0; lane < lanes; ++lane) {
      member.ports.push_back(fmt("ib{}", lane));
      member.hubs.push_back(leaf_size == 0 ? health::Layout::nowhere
                                           : static_cast<int>((node / leaf_size * lanes) + lane));
    }
  }
  return layout;
}

struct Searched {
  /// "n3", "n3 ib1" or "fabric.leaf leaf2.0", each with its cause unless that is "slow".
  std::set<std::string> blamed;
  health::FabricDiagnosis diagnosis;
  int rounds = 0;
};

Searched search(const health::Layout& layout, const Speed& speed, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<double> noise(1, 0.01);
  Searched result;
  std::vector<health::Sample> samples;
  for (std::vector<health::Pair> round; !(round = health::plan_round(layout, samples)).empty();) {
    std::set<size_t> used;
    ++result.rounds;
    for (const health::Pair& pair : round) {
      EXPECT_TRUE(used.insert(pair.a).second && used.insert(pair.b).second);
      health::Sample& sample = samples.emplace_back(health::Sample{pair, result.rounds});
      for (size_t lane = 0; lane < layout.lanes; ++lane)
        sample.rates.push_back(50 * speed(pair.a, pair.b, lane) * noise(random));
    }
  }
  result.diagnosis = health::diagnose(layout, samples);
  const auto take = [&](std::string_view who, const Finding& finding) {
    const std::string_view cause = finding.cause.view() == "slow" ? "" : finding.cause.view();
    Strings parts{std::string(who), finding.component, std::string(cause)};
    std::erase(parts, "");
    if (finding.status > Status::pass && cause != "behind-a-fault") result.blamed.insert(join(parts, " "));
  };
  for (const Finding& finding : result.diagnosis.shared) take(finding.check.view(), finding);
  for (size_t node = 0; node < layout.members.size(); ++node) {
    for (const Finding& finding : result.diagnosis.of_members[node]) take(layout.members[node].name, finding);
  }
  return result;
}

Speed halved_where(const std::function<bool(size_t node, size_t lane)>& bad) {
  return [bad](size_t a, size_t b, size_t lane) { return bad(a, lane) || bad(b, lane) ? 0.5 : 1; };
}

using Names = std::set<std::string>;

TEST(FabricSearch, TellsEachKindOfPartApart) {
  const health::Layout layout = layout_of(64, 8, 4);
  const auto blamed = [&](const auto& bad) { return search(layout, halved_where(bad)).blamed; };
  EXPECT_EQ(blamed([](size_t node, size_t) { return node == 9; }), Names{"n9"});
  EXPECT_EQ(blamed([](size_t node, size_t lane) { return node == 9 && lane == 2; }), Names{"n9 ib2"});
  EXPECT_EQ(blamed([](size_t node, size_t lane) { return node / 8 == 3 && lane == 1; }),
            Names{"fabric.leaf leaf3.1"});
  EXPECT_EQ(blamed([](size_t, size_t lane) { return lane == 3; }), Names{"fabric.rail ib3"});
  const Speed uplinks = [](size_t a, size_t b, size_t lane) {
    return lane == 0 && (a / 8 == 5) != (b / 8 == 5) ? 0.5 : 1;
  };
  EXPECT_EQ(search(layout, uplinks).blamed, Names{"fabric.uplinks leaf5.0"});
}

TEST(FabricSearch, SaysWhenItCannotSeparateTwoCauses) {
  const auto last = halved_where([](size_t node, size_t) { return node == 8; });
  EXPECT_EQ(search(layout_of(9, 4, 1), last).blamed, Names{"fabric.leaf leaf2.0 ambiguous"});
  const auto port = halved_where([](size_t node, size_t lane) { return node == 0 && lane == 1; });
  EXPECT_EQ(search(layout_of(2, 0, 2), port).blamed, Names{"fabric.rail ib1 ambiguous"});
}

TEST(FabricSearch, FindsAFaultOfEverySecondNode) {
  EXPECT_EQ(search(layout_of(32, 16, 1), halved_where([](size_t node, size_t) { return node % 2 == 1; }))
                .blamed.size(),
            16U);
}

TEST(FabricSearch, NamesExactlyTheSlowNodesOfAnyFleet) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    const size_t leaf_size = seed % 3 == 0 ? 0 : 4 + (random() % 12);
    // A last leaf of one node could not be told from that node.
    size_t nodes = 3 + (random() % 40);
    nodes += leaf_size != 0 && nodes % leaf_size == 1 ? 1 : 0;
    std::set<size_t> slow;
    for (size_t count = random() % (1 + ((nodes + 3) / 6)); count > 0; --count) slow.insert(random() % nodes);
    const size_t tail = leaf_size == 0 ? 0 : nodes % leaf_size;
    if (tail != 0 && nodes > leaf_size) slow.erase(nodes - 1);
    Names expected;
    for (const size_t node : slow) expected.insert(fmt("n{}", node));
    const Searched found =
        search(layout_of(nodes, leaf_size, 1 + (seed % 2)),
               halved_where([&](size_t node, size_t) { return slow.contains(node); }), seed);
    EXPECT_EQ(found.blamed, expected)
        << "seed " << seed << ": " << nodes << " nodes, leaves of " << leaf_size;
    for (size_t node = 0; node < nodes; ++node)
      EXPECT_EQ(found.diagnosis.good[node], !slow.contains(node)) << seed;
  }
}

}  // namespace
}  // namespace muster::fabric_search_test
