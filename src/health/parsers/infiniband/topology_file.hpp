// Reads the files that say how a fabric is cabled. docs/how-to/topology.md lists the kinds.
#pragma once

#include <functional>
#include <string>

#include "model/topology.hpp"

namespace muster::health {

/// Detects the kind of file. Throws InputError, naming it, for one that is damaged or of no known kind.
Topology read_topology(const std::string& path);

// One reader for each kind. Each throws InputError, whose message is completed with the file's name.

/// The usual output, or the list of ports that -p prints.
bool is_ibnetdiscover(std::string_view text);
Topology read_ibnetdiscover(std::string_view text);
/// Slurm's topology.conf, and SHARP's topology, which is the same with port GUIDs for nodes.
bool is_switch_list(std::string_view text);
Topology read_switch_list(std::string_view text);
bool is_topology_json(std::string_view text);
Topology read_topology_json(std::string_view text);

/// Calls `read` with each line that is not blank, and puts the line's number before any InputError.
void for_each_line(std::string_view text, const std::function<void(std::string_view line)>& read);

}  // namespace muster::health
