#pragma once

#include <vector>

#include "base/text.hpp"

namespace muster {

/// Lines with their columns aligned. An empty column takes no room, and a very wide cell widens only its own
/// line.
Strings align(const std::vector<Strings>& rows);

}  // namespace muster
