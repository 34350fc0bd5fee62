#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace muster {

void for_each_index(size_t count, const std::function<void(size_t)>& work) {
  constexpr size_t least_per_thread = 100;
  std::atomic<size_t> next{0};
  const auto take_turns = [&] {
    for (size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> helpers;
  const auto threads = std::min<size_t>({std::thread::hardware_concurrency(), count / least_per_thread, 8});
  while (helpers.size() + 1 < threads) helpers.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (auto& helper : helpers) helper.get();
}

}  // namespace muster
