// NCCL's topology files. A virtual machine hides its PCIe switches, so NCCL must be told which adapter is
// beside which GPU. Azure's HPC images hold such files, and containers do not.
#pragma once

#include <string>
#include <string_view>

namespace muster::inline model {

/// The text of a file to use where the one at this path is missing. Empty if muster does not know the machine
/// that the file's name stands for.
std::string nccl_topology_for(std::string_view path);

}  // namespace muster::inline model
