// A way of reaching nodes: whatever starts a probe on each and joins its standard streams to ours.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace muster {

struct Target {
  std::string name;
};

/// One process of ours, which carries the channel to one node or to several.
struct Route {
  Strings command;
  /// Positions in targets().
  std::vector<size_t> nodes;
};

class Transport {
 public:
  /// A probe leaves after this many seconds without our heartbeat.
  static constexpr int probe_patience = 30;

  virtual ~Transport() = default;
  const std::vector<Target>& targets() const { return targets_; }
  virtual std::vector<Route> routes() = 0;

 protected:
  std::vector<Target> targets_;
};

/// This machine.
std::unique_ptr<Transport> local_transport();

}  // namespace muster
