#include "health/rules/peers.hpp"

#include <cmath>
#include <map>
#include <span>

#include "health/rules/gpu/board.hpp"
#include "health/rules/inventory.hpp"
#include "health/rules/network/fabric_ports.hpp"
#include "model/amd_facts.hpp"
#include "model/metrics.hpp"
#include "model/storage.hpp"
#include "util/format.hpp"
#include "util/statistics.hpp"

namespace muster::health {
namespace {

/// Averaging halves the noise. But when one measurement is far below the other, something disturbed it.
double combine(const std::vector<double>& measurements) {
  // Over four times the spread of two measurements in bench/fleet_simulation.cpp.
  constexpr double disturbed = 0.94;
  const auto [low, high] = std::ranges::minmax(measurements);
  return low < disturbed * high ? high : (low + high) / 2;
}

/// Those of the latest method.
std::map<std::string_view, Series> measurements_by_partner(const Part& part, const Metric& metric) {
  std::map<std::string_view, Series> by_partner;
  const Reading* latest = part.find(metric);
  if (latest == nullptr) return by_partner;
  for (const Reading& reading : part.readings) {
    if (reading.is(metric) && reading.method == latest->method)
      by_partner[reading.peer.view()].push_back(reading.number());
  }
  return by_partner;
}

/// Empty where parts differ by design, and so have no peers.
std::string group_key(const Part& gpu, const Metric& metric, Symbol method) {
  const auto number = [&](const Metric& which) { return gpu.number(which).value_or(0); };
  if (&metric == &metric::bus_bandwidth) return fmt("{}\n{}", method.view(), gpu.find(metric)->peer.view());
  if (&metric == &metric::loopback_rate || &metric == &metric::gpudirect_rate) {
    return fmt("{}\n{}\n{}\n{}", method.view(), gpu.text(metric::port_model), number(metric::port_rate),
               number(metric::pcie_width_possible) * number(metric::pcie_speed_possible));
  }
  double design = number(metric::power_limit);
  if (&metric == &metric::host_to_device || &metric == &metric::device_to_host) {
    design = gpu.number(metric::pcie_capacity)
                 .value_or(number(metric::pcie_width_possible) * number(metric::pcie_speed_possible) / 8);
  } else if (&metric == &metric::peer_bandwidth) {
    // Over PCIe the speed depends on the switches and sockets between each two.
    if (!has_direct_links(gpu)) return "";
    design = number(metric::nvlinks_up);
  }
  return fmt("{}\n{}\n{}\n{}\n{}", metric.name, method.view(), gpu.text(metric::gpu_model), design,
             number(metric::ecc_enabled));
}

std::span<const Metric* const> speed_metrics_of(PartKind kind) {
  if (kind == PartKind::gpu) return metric::speeds;
  return metric::link_speeds;
}

}  // namespace

std::map<std::string_view, double> speeds_by_partner(const Part& part, const Metric& metric) {
  std::map<std::string_view, double> speeds;
  for (const auto& [partner, measurements] : measurements_by_partner(part, metric))
    speeds[partner] = combine(measurements);
  return speeds;
}

std::optional<Speed> speed_of(const Part& gpu, const Metric& metric) {
  std::optional<Speed> fastest;
  for (const auto& [partner, measurements] : measurements_by_partner(gpu, metric)) {
    const double value = combine(measurements);
    if (!fastest || value > fastest->value)
      fastest = Speed{value, gpu.find(metric)->method, static_cast<int>(measurements.size())};
  }
  return fastest;
}

bool are_alike(const Part& one, const Part& other, const Metric& metric, Symbol method) {
  const std::string key = group_key(one, metric, method);
  return !key.empty() && key == group_key(other, metric, method);
}

std::vector<Trait> traits_of(const Observations& node) {
  const Part& host = node.host();
  std::vector<Trait> traits;
  // Files that each show a part of some machine have nothing in common to go by.
  if (host.text(metric::boot_id).empty()) return traits;
  const auto gpus = node.all(PartKind::gpu);
  std::string_view model;
  for (const Part* gpu : gpus) model = std::max(model, gpu->text(metric::gpu_model));
  const auto add = [&](std::string_view what, std::string_view among, std::string value,
                       std::optional<double> amount = {}) {
    Trait trait{fmt("{}\n{}\n{}\n{}", what, model, host.text(metric::vm_size), among), what, std::move(value),
                amount};
    const auto repeat = [&](const Trait& known) {
      return known.group == trait.group && known.value == trait.value;
    };
    if (!trait.value.empty() && std::ranges::none_of(traits, repeat)) traits.push_back(std::move(trait));
  };
  add("driver", "", std::string(host.text(metric::driver_version)));
  add("ROCm", "", std::string(host.text(metric::rocm_version)));
  add("kernel", "", std::string(host.text(metric::kernel_release)));
  for (const Part* gpu : gpus)
    add("VBIOS", gpu->text(metric::gpu_model), std::string(gpu->text(metric::gpu_vbios)));
  double fabric_rate = 0;
  for (const Part* port : node.all(PartKind::rdma_port)) {
    add("adapter firmware", port->text(metric::port_model), std::string(port->text(metric::port_firmware)));
    fabric_rate += active_rate(port);
  }
  // A node that has lost all its GPUs has no model to go by, so it is compared with hosts of its own size.
  if (gpus_were_counted(node)) {
    constexpr double memory_step_gib = 64;
    traits.push_back(
        {fmt("has GPUs\n{}\n{}\n{}", host.text(metric::vm_size), host.number(metric::cpus_online).value_or(0),
             std::round(host.number(metric::memory_total).value_or(0) / memory_step_gib)),
         "GPUs", gpus.empty() ? "no GPU" : "GPUs", gpus.empty() ? 0 : 1});
  }
  // Machines without GPUs differ in size for every sort of reason.
  if (model.empty()) return traits;
  const auto add_amount = [&](std::string_view what, std::optional<double> amount, std::string_view unit) {
    if (amount) add(what, "", fmt("{:.0f} {}", *amount, unit), amount);
  };
  add_amount("GPUs", gpus.size(), gpus.size() == 1 ? "GPU" : "GPUs");
  double links = 0;
  for (const Part* gpu : gpus) links += gpu->number(metric::nvlinks_up).value_or(0);
  // MIG switches NVLink off, and a GPU that is hidden shows none.
  const auto shows_its_links = [](const Part* gpu) {
    return gpu->flag(metric::gpu_shown) && !gpu->flag(metric::mig_enabled) && !gpu->flag(metric::gpu_lost);
  };
  if (std::ranges::all_of(gpus, shows_its_links))
    add("NVLinks", std::to_string(gpus.size()), fmt("{} NVLinks", links), links);
  add_amount("CPUs", host.number(metric::cpus_online), "CPUs");
  add_amount("memory", host.number(metric::memory_total), "GiB");
  add_amount("drives", host.number(metric::nvme_drives), "NVMe drives");
  if (host.number(metric::rdma_ports)) add_amount("ports", fabric_rate, "Gb/s of active RDMA ports");
  return traits;
}

void PeerGroups::count_traits(const std::vector<Node>& nodes) {
  std::map<std::pair<std::string, std::string>, Usual> tally;
  for (const Node& node : nodes) {
    for (const Trait& trait : traits_of(node.observed)) {
      ++tally.try_emplace({trait.group, trait.value}, Usual{trait.value, trait.amount}).first->second.nodes;
    }
  }
  // A tie goes to the newer version, or the larger amount.
  for (const auto& [key, candidate] : tally) {
    Usual& usual = usual_[key.first];
    if (candidate.nodes > usual.nodes ||
        (candidate.nodes == usual.nodes && natural_less(usual.value, candidate.value)))
      usual = candidate;
  }
}

PeerGroups::PeerGroups(const std::vector<Node>& nodes) : nodes_(nodes.size()), racks_(nodes) {
  count_traits(nodes);
  std::unordered_map<std::string, std::vector<double>> values;
  for (const Node& node : nodes) {
    for (const Part& part : node.observed.parts) {
      if (part.kind == PartKind::workload) {
        if (const auto speed = speed_of(part, metric::io_bandwidth))
          values[group_key(part, metric::io_bandwidth, speed->method)].push_back(speed->value);
      }
      for (const Metric* metric : speed_metrics_of(part.kind)) {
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

PeerGroup PeerGroups::of(const Part& gpu, const Metric& metric, Symbol method) const {
  const auto found = groups_.find(group_key(gpu, metric, method));
  return found == groups_.end() ? PeerGroup{} : found->second;
}

}  // namespace muster::health
