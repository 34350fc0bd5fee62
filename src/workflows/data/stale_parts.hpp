// Parts that an earlier run left, and that are no part of the dataset any more.
#pragma once

#include "workflows/data/output/workspace.hpp"

namespace muster::data {

/// For a dataset that is now finished, in `parts` parts or with zero as one. With `remove`, removes the other
/// parts, as far as their records show that muster wrote them. Names what is removed and what stays.
void clear_stale_parts(const Dataset& whole, size_t parts, bool remove);

}  // namespace muster::data
