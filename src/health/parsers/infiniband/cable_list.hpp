// Builds a topology from a fabric's cables, as ibnetdiscover and iblinkinfo list them: each from both ends.
#pragma once

#include <map>
#include <string>

#include "model/topology.hpp"

namespace muster::health {

struct CableEnd {
  enum class Kind : uint8_t { adapter, crossbar, router };

  Kind kind = Kind::adapter;
  /// A switch's own GUID, or that of an adapter's port. Where it is not known, any other unique text.
  std::string guid;
  int port = 0;
  std::string description;
};

struct Cable {
  CableEnd near;
  CableEnd far;
  /// As Topology::Uplink has them.
  std::string link;
  std::string defect;
};

/// Adapters call themselves "NODE DEVICE" once their node has booted with a name, and until then by their
/// maker's, for which both are empty.
std::pair<std::string, std::string> host_and_port(const CableEnd& adapter);

class CableList {
 public:
  void add_switch(const CableEnd& end) { switches_[end.guid] = end.description; }
  void add(Cable cable);

  /// Descriptions, by GUID.
  const std::map<std::string, std::string>& switches() const { return switches_; }
  Topology topology() const;

 private:
  void add_hosts(const std::map<std::string, size_t>& positions, Topology& found) const;

  std::map<std::pair<std::string, int>, int> sightings_;
  std::map<std::string, std::string> switches_;
  std::map<std::pair<std::string, int>, Cable> cables_;
  std::map<std::string, Cable> adapters_;
};

}  // namespace muster::health
