// Reads the files that say how a fabric is cabled. docs/how-to/topology.md lists the kinds.
#pragma once

#include <string>

#include "health/parsers/report_kind.hpp"

namespace muster::health {

/// One for a file, whose kind is detected, or for each file of a known kind in an archive. Throws InputError,
/// naming it, for one that is damaged or of no known kind.
std::vector<Topology> read_topologies(const std::string& path);

// One reader for each kind. Each throws InputError, whose message is completed with the file's name.

/// The usual output, or the list of ports that -p prints.
bool is_ibnetdiscover(std::string_view text);
Topology read_ibnetdiscover(std::string_view text);
/// The usual output, or that of --line.
bool is_iblinkinfo(std::string_view text);
Topology read_iblinkinfo(std::string_view text);
/// Slurm's topology.conf, and SHARP's topology, which is the same with port GUIDs for nodes.
bool is_switch_list(std::string_view text);
Topology read_switch_list(std::string_view text);
bool is_topology_json(std::string_view text);
Topology read_topology_json(std::string_view text);

}  // namespace muster::health
