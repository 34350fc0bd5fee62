// Host names, and lists of them in the syntax of Slurm and ClusterShell.
#pragma once

#include <string>

#include "base/text.hpp"

namespace muster {

/// {"gpu01", "gpu02", "login"} as "gpu[01-02],login".
std::string fold_names(Strings names);

}  // namespace muster
