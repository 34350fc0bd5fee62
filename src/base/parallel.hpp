#pragma once

#include <cstddef>
#include <functional>

namespace muster {

/// Calls `work` with each index below `count`, on all CPUs if there are enough to be worth a thread. No
/// thread outlives the call, and the first exception is passed on.
void for_each_index(size_t count, const std::function<void(size_t)>& work);

}  // namespace muster
