// What came of traffic between nodes, whether muster sent it or another tool's log tells of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/traffic.hpp"

namespace muster::inline model {

enum class Ending : uint8_t { finished, failed, hung, cut_short };
constexpr auto names_of(Ending /*tag*/) { return std::array{"finished", "failed", "hung", "cut-short"}; }

/// By nccl-tests' definitions: the mean over ranks and iterations, and bandwidths in GB/s.
struct Timing {
  double microseconds = 0;
  double algorithm = 0;
  double bus = 0;
  /// None where the data was not checked.
  std::optional<double> wrong;
};

struct SweepRow {
  double bytes = 0;
  double elements = 0;
  std::optional<Timing> out_of_place;
  std::optional<Timing> in_place;

  const Timing& timing() const { return out_of_place ? *out_of_place : *in_place; }
};

/// A GPU, port or interface at each end of a pair, and the GB/s of the slower direction between them.
struct Lane {
  std::array<std::string, 2> ends;
  double rate = 0;
};

struct Trial {
  /// From 1; zero outside a search.
  int round = 0;
  Strings nodes;
  /// A collective's name, or for lanes the carrier's. Empty for a log that does not say.
  std::string test;
  int ranks = 0;
  /// The GPUs' model, the library and its version, and the transports that it chose.
  std::string hardware;
  std::string library;
  Strings transports;
  /// The variables by which it differs from the library's own choice, when tuning.
  std::string setting;
  /// The file that it was read from.
  std::string source;

  Ending ending = Ending::finished;
  std::string detail;
  /// The node on which it first went wrong, where that is known.
  std::string culprit;
  /// Values that arrived wrong.
  double wrong = 0;
  /// The CPUs held it back, so the network may be faster.
  bool cpu_bound = false;
  /// The search found it slower than its peers.
  bool slow = false;

  std::vector<Lane> lanes;
  std::vector<SweepRow> rows;

  /// The row of the largest size, or null.
  const SweepRow* largest() const;
};

/// A switch or an NVLink domain, as reports draw it.
struct Hub {
  std::string name;
  /// 0 for an NVLink domain, 1 for a leaf, 2 for a spine.
  int level = 1;
  /// Nodes, or above a leaf the switches of the level below.
  Strings below;
};

/// What `fabric`, `bench collective` and their logs add to a run.
struct FabricRecord {
  std::vector<Trial> trials;
  std::vector<Hub> hubs;
  /// After a search: the nodes that it showed to be fast, with no slow path between any two.
  std::optional<Strings> good_nodes;
};

/// The timing of a collective that moved `bytes` among `ranks`.
Timing timing_of(Collective collective, int ranks, double bytes, double microseconds);

/// "16GiB". A size within a thousandth of a power of two, as when ranks do not divide it, counts as that.
std::string size_label(double bytes);

/// The method of a bus bandwidth, such as "all_reduce/16GiB/network". `reach` is "node", "network", or
/// "nvlink" for several nodes of one NVLink domain.
std::string collective_method(std::string_view collective, double bytes, std::string_view reach);

}  // namespace muster::inline model
