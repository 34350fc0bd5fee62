// What like hardware reached in the same run.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/run.hpp"

namespace muster {

/// One GPU's result for one kind of speed.
struct Speed {
  double value = 0;
  Symbol method;
  int measurements = 0;
};

/// Combines repeated measurements, and for links between GPUs takes the median over the partners.
std::optional<Speed> speed_of(const Part& gpu, const Metric& metric);

struct PeerGroup {
  size_t count = 0;
  double median = 0;
  /// The standard deviation that the median absolute deviation implies, as a share of the median.
  double spread = 0;
};

class Peers {
 public:
  explicit Peers(const std::vector<Node>& nodes);

  /// The GPUs of the same model, settings and links that were measured by the same method, this one included.
  PeerGroup of(const Part& gpu, const Metric& metric, Symbol method) const;

 private:
  std::unordered_map<std::string, PeerGroup> groups_;
};

}  // namespace muster
