#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace muster {

void at_once(size_t count, size_t most, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers;
  while (workers.size() < std::min(count, most)) {
    workers.push_back(std::async(std::launch::async, [&] {
      for (size_t index = 0; (index = next++) < count;) work(index);
    }));
  }
  for (auto& worker : workers) worker.get();
}

void for_each_index(size_t count, const std::function<void(size_t)>& work) {
  constexpr size_t least_per_thread = 100;
  const auto threads = std::min<size_t>({std::thread::hardware_concurrency(), count / least_per_thread, 8});
  if (threads > 1) return at_once(count, threads, work);
  for (size_t index = 0; index < count; ++index) work(index);
}

}  // namespace muster
