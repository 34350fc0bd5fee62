// What like hardware reached in the same run.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "health/rules/gpu/racks.hpp"
#include "model/run.hpp"

namespace muster::health {

/// One GPU's result for one kind of speed.
struct Speed {
  double value = 0;
  Symbol method;
  int measurements = 0;
};

/// The cause of every finding about speed. Such a part is measured again before the verdict.
inline constexpr std::string_view slow_cause = "slow";

/// Combines repeated measurements. Of copies between GPUs it takes the fastest path, since a slow path may be
/// the partner's fault.
std::optional<Speed> speed_of(const Part& gpu, const Metric& metric);
/// The same for each path, by the partner's name.
std::map<std::string_view, double> speeds_by_partner(const Part& part, const Metric& metric);
/// Whether two parts should reach the same speed.
bool are_alike(const Part& one, const Part& other, const Metric& metric, Symbol method);

struct PeerGroup {
  size_t count = 0;
  double median = 0;
  /// The standard deviation that the median absolute deviation implies, as a share of the median.
  double spread = 0;
};

/// Something that comparable nodes should have in common, such as a version or a number of parts.
struct Trait {
  /// Who is compared with whom.
  std::string group;
  /// "driver", "kernel", "memory".
  std::string_view what;
  std::string value;
  /// Set for an amount, which is odd only when it is less than usual.
  std::optional<double> amount;
};
std::vector<Trait> traits_of(const Observations& node);

/// The commonest value of a trait.
struct Usual {
  std::string value;
  std::optional<double> amount;
  size_t nodes = 0;
};

class PeerGroups {
 public:
  explicit PeerGroups(const std::vector<Node>& nodes);

  /// The GPUs of the same model, settings and links that were measured by the same method, this one included.
  PeerGroup of(const Part& gpu, const Metric& metric, Symbol method) const;

  const Usual& usual(const Trait& trait) const { return usual_.at(trait.group); }
  size_t nodes() const { return nodes_; }
  const Racks& racks() const { return racks_; }

 private:
  void count_traits(const std::vector<Node>& nodes);

  size_t nodes_;
  Racks racks_;
  std::unordered_map<std::string, PeerGroup> groups_;
  std::unordered_map<std::string, Usual> usual_;
};

}  // namespace muster::health
