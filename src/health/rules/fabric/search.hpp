// The search for what is slow in a fabric: which pairs to measure next, and what the results show. Both are
// pure functions of the layout and the samples so far. docs/how-to/fabric.md gives the reasoning.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace muster::health {

/// Nodes of one type, and where each is plugged in. A pair is measured lane by lane: the first port of one
/// node against the first of the other, and so on.
struct Layout {
  static constexpr int nowhere = -1;

  struct Member {
    std::string name;
    /// For each lane: the port's name, and the position in `hubs` of what it is plugged into.
    Strings ports;
    std::vector<int> hubs;
    /// It can take no more part.
    bool absent = false;
  };

  /// In the order of their names, by which neighbours are guessed where the hubs are not known.
  std::vector<Member> members;
  size_t lanes = 1;
  /// Leaf switches; or NVLink domains, which no traffic leaves.
  Strings hubs;
  bool nvlink = false;
  /// The share by which a healthy lane may fall short of the usual rate: nearly four times a noise of 2%, and
  /// half of the 15% that must be found.
  double tolerance = 0.075;
  /// The least GB/s that a lane must reach, and a phrase for where that comes from.
  std::optional<double> floor;
  std::string floor_source;
};

enum class Purpose : uint8_t {
  /// Under the same leaves, so that no link is shared.
  near,
  /// Between leaves, with nothing else on their uplinks.
  alone,
  /// Between leaves, as one of many that fill their uplinks.
  loaded,
};

struct Pair {
  size_t a = 0;
  size_t b = 0;
  Purpose purpose = Purpose::near;
};

struct Sample {
  Pair pair;
  int round = 0;
  /// GB/s for each lane; zero where it carried nothing.
  Series rates;
  bool cpu_bound = false;
  /// Why a lane carried nothing.
  std::string failure;
};

/// A search that has not settled by then reports what is still in doubt.
inline constexpr int most_rounds = 8;

/// Pairs that share no node, to be measured at the same time. None when there is no more to learn.
std::vector<Pair> plan_round(const Layout& layout, const std::vector<Sample>& samples);

struct FabricDiagnosis {
  /// For each member; empty for one that never took part.
  std::vector<std::vector<Finding>> of_members;
  /// Of leaves, uplinks, rails, domains, paths and the whole fleet.
  std::vector<Finding> shared;
  /// For each member: it is fast, and has no slow path to another that is good.
  std::vector<bool> good;
  /// For each sample.
  std::vector<bool> slow;
};

FabricDiagnosis diagnose(const Layout& layout, const std::vector<Sample>& samples);

}  // namespace muster::health
