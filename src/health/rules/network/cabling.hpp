// Finds degraded, missing and misplaced cables by comparing each with its peers: no plan of the site is
// needed.
#pragma once

#include <map>

#include "model/cabling.hpp"

namespace muster::health {

/// Also gives each uplink its `defect`.
std::vector<CablingFinding> review_cabling(Topology& topology);

/// The part of it that is about hosts' cables being in the wrong place, or absent.
void review_host_cabling(const Topology& topology, std::vector<CablingFinding>& findings);

/// "leaf07 port 31", or the switch's name alone if the port is not known.
std::string socket_name(const Topology& topology, size_t at, int port);

inline constexpr const char* link_check = "fabric.link";
inline constexpr const char* cabling_check = "fabric.cabling";

}  // namespace muster::health
