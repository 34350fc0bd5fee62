#include "judge/rule.hpp"

#include <algorithm>

namespace muster {

Subject::Subject(const Observations& seen, const Profile& expected, const Peers& others)
    : observed(seen), profile(expected), peers(others), host(seen.host()), gpus(seen.all(PartKind::gpu)) {
  std::erase_if(gpus, [](const Part* gpu) {
    return !gpu->flag(metric::gpu_shown) || gpu->flag(metric::gpu_lost) || gpu->flag(metric::pci_silent);
  });
}

std::optional<Rise> Subject::rise(const Part& part, const Metric& counter, Symbol peer) const {
  const Reading* first = nullptr;
  const Reading* last = nullptr;
  for (const Reading& reading : part.readings) {
    if (reading.is(counter) && reading.peer == peer) (first == nullptr ? first : last) = &reading;
  }
  if (last == nullptr) return std::nullopt;
  return Rise{std::max(last->number() - first->number(), 0.0), last->time - first->time};
}

const Part* Subject::at_address(std::string_view address) const {
  const auto found = std::ranges::find_if(observed.parts, [&](const Part& part) {
    return !address.empty() && (part.key == address || part.text(metric::pci_address) == address);
  });
  return found == observed.parts.end() ? nullptr : &*found;
}

}  // namespace muster
