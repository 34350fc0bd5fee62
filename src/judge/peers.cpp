#include "judge/peers.hpp"

#include <cmath>
#include <map>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "model/metrics.hpp"

namespace muster {
namespace {

/// Averaging halves the noise. But when one measurement is far below the other, something disturbed it.
double combine(const std::vector<double>& measurements) {
  constexpr double disturbed = 0.94;
  const auto [low, high] = std::ranges::minmax(measurements);
  return low < disturbed * high ? high : (low + high) / 2;
}

/// Empty where parts differ by design, and so have no peers.
std::string group_key(const Part& gpu, const Metric& metric, Symbol method) {
  const auto number = [&](const Metric& which) { return gpu.number(which).value_or(0); };
  double design = number(metric::power_limit);
  if (&metric == &metric::host_to_device || &metric == &metric::device_to_host) {
    design = number(metric::pcie_width_possible) * number(metric::pcie_speed_possible);
  } else if (&metric == &metric::peer_bandwidth) {
    // Over PCIe the speed depends on the switches and sockets between each two.
    if (!gpu.flag(metric::nvlinks_up)) return "";
    design = number(metric::nvlinks_up);
  }
  return fmt("{}\n{}\n{}\n{}\n{}", metric.name, method.view(), gpu.text(metric::gpu_model), design,
             number(metric::ecc_enabled));
}

}  // namespace

std::optional<Speed> speed_of(const Part& gpu, const Metric& metric) {
  const Reading* latest = gpu.find(metric);
  if (latest == nullptr) return std::nullopt;
  std::map<std::string_view, std::vector<double>> by_partner;
  for (const Reading& reading : gpu.readings) {
    if (reading.is(metric) && reading.method == latest->method)
      by_partner[reading.peer.view()].push_back(reading.number());
  }
  std::vector<double> values;
  for (const auto& [partner, measurements] : by_partner) values.push_back(combine(measurements));
  return Speed{median(values), latest->method, static_cast<int>(by_partner.begin()->second.size())};
}

Peers::Peers(const std::vector<Node>& nodes) {
  std::unordered_map<std::string, std::vector<double>> values;
  for (const Node& node : nodes) {
    for (const Part& part : node.observed.parts) {
      if (part.kind != PartKind::gpu) continue;
      for (const Metric* metric : metric::speeds) {
        if (const auto speed = speed_of(part, *metric))
          values[group_key(part, *metric, speed->method)].push_back(speed->value);
      }
    }
  }
  values.erase("");
  for (auto& [key, group] : values) {
    const double middle = median(group);
    for (double& value : group) value = std::abs(value - middle);
    constexpr double deviations_per_mad = 1.4826;
    if (middle > 0) groups_[key] = {group.size(), middle, deviations_per_mad * median(group) / middle};
  }
}

PeerGroup Peers::of(const Part& gpu, const Metric& metric, Symbol method) const {
  const auto found = groups_.find(group_key(gpu, metric, method));
  return found == groups_.end() ? PeerGroup{} : found->second;
}

}  // namespace muster
