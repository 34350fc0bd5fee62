// Copies of the running muster, for nodes.
#pragma once

#include "util/files.hpp"

namespace muster::provision {

/// In a bundle's folder "program": a cluster file that tells jobs of the cluster on which it is installed.
inline constexpr const char* installed_cluster_file = "cluster.yaml";

/// The best probe there is for nodes of this architecture. Throws InputError if there is none.
Path probe_for(const std::string& architecture);
/// Copies this program and its probes into a folder.
void copy_programs(const Path& folder);
/// The same with the libraries that it has loaded, so that FOLDER/muster runs on any Linux of this
/// architecture.
void write_bundle(const Path& folder);

}  // namespace muster::provision
