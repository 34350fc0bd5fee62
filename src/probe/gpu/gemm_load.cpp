#include "probe/gpu/gemm_load.hpp"

#include "util/format.hpp"

namespace muster::probe {

std::string gemm_method(std::string_view kernel, GemmData data) {
  return fmt("{}/{}-{}", kernel, data == GemmData::whole ? "whole" : "random", kernels::gemm_size);
}

void StintQueue::fill(size_t stints) {
  while (queued_.size() < stints) queued_.push_back(load_.enqueue_stint());
}

Stint StintQueue::next(size_t behind) {
  fill(1 + std::min<size_t>(behind, 3));
  const QueuedStint& first = queued_.front();
  const Device::Mark end = first.spans.back().second;
  Stint stint{.products = static_cast<double>(first.products),
              .elapsed = device_.seconds_between(std::exchange(last_end_, end), end)};
  for (const auto& [from, to] : first.spans) stint.seconds += device_.seconds_between(from, to);
  queued_.pop_front();
  return stint;
}

}  // namespace muster::probe
