#pragma once

#include <string>

#include "model/cluster.hpp"

namespace muster {

/// Reads `path`; if that is empty, ./muster.yaml or /etc/muster/muster.yaml, or gives the defaults where
/// there is neither. Throws InputError, listing every mistake with its line.
Cluster load_cluster(const std::string& path);

}  // namespace muster
