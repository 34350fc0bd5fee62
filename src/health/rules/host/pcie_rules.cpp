// PCIe links and their errors, of GPUs, adapters and drives.

#include "health/rules/rule.hpp"
#include "util/clock.hpp"

namespace muster::health::rules {
namespace {

/// DCGM's limit for a Gen5 x16 link. Corrected errors, most of which lead to a replay, are held to it too.
constexpr double replays_per_minute = 31;

/// A link that is slower than it could be. A drive's costs little; a GPU's or an adapter's slows the job.
void degraded(const Part& part, Verdicts& out, Symbol cause, std::string message) {
  const bool minor = part.kind == PartKind::nvme || part.text(metric::port_layer) == "ethernet";
  out.add(minor ? Status::warn : Status::fail, part, cause, Action::reseat, std::move(message));
}

/// By the driver if it was asked, since a guest's sysfs may be invented.
std::optional<double> link_value(const Part& part, const Metric& metric) {
  std::optional<double> value;
  for (const Reading* reading : part.find_all(metric)) {
    if (!value || !reading->method.empty()) value = reading->number();
  }
  return value > 0 ? value : std::nullopt;
}

/// For a card whose firmware narrows and slows its link at rest: whether the link was seen at work. Copies
/// that were faster than the sampled link could carry show that the sample missed them.
bool was_sampled_at_work(const Part& gpu) {
  const double capacity = gpu.number(metric::pcie_width_loaded).value_or(0) *
                          gpu.number(metric::pcie_speed_loaded).value_or(0) / 8;
  return capacity > 0 && gpu.number(metric::host_to_device) <= capacity;
}

std::optional<double> working_width(const Part& part) {
  const auto width = link_value(part, metric::pcie_width);
  if (!part.number(metric::pcie_width_idle) || width >= part.number(metric::pcie_width_possible))
    return width;
  return was_sampled_at_work(part) ? part.number(metric::pcie_width_loaded) : std::nullopt;
}

void judge_width(const Subject& node, const Part& part, Verdicts& out) {
  const auto width = working_width(part);
  if (!width && part.number(metric::pcie_width_idle) && !part.number(metric::host_to_device))
    out.skip(part, GapReason::unsupported,
             "it narrows its link at rest, so the width is judged only under load");
  // Grace reaches its GPUs over NVLink-C2C, and leaves them one lane of PCIe.
  if (!width || part.flag(metric::gpu_chip_to_chip)) return;
  out.covered();
  const bool gpu = part.kind == PartKind::gpu;
  const auto possible = part.number(metric::pcie_width_possible);
  const auto own = link_value(part, metric::pcie_width_max);
  if (width < possible) {
    degraded(part, out, "narrow", fmt("PCIe link is x{}; both its ends can do x{}", *width, *possible));
  } else if (gpu && width < node.profile.gpu_pcie_width) {
    degraded(part, out, "narrow",
             fmt("PCIe link is x{}; {} has x{}", *width, node.profile_name(), *node.profile.gpu_pcie_width));
  } else if (gpu && width < own) {
    // Clouds and desktop boards give many GPUs eight lanes by design; four or fewer is a riser or a fault.
    const bool odd_one_out = !possible && std::ranges::any_of(node.gpus, [&](const Part* other) {
      return other->text(metric::gpu_model) == part.text(metric::gpu_model) &&
             link_value(*other, metric::pcie_width) > width;
    });
    if (*width < 8 || odd_one_out) {
      out.warn(part, "narrow-slot", Action::reseat,
               fmt("PCIe link is x{} of x{}; its slot or riser may have no more", *width, *own));
    }
  }
}

void judge_link_speed(const Part& part, Verdicts& out) {
  // An idle GPU drops to Gen1, so only its speed under load counts.
  const auto speed = part.number(part.kind == PartKind::gpu ? metric::pcie_speed_loaded : metric::pcie_speed);
  const auto possible = part.number(metric::pcie_speed_possible);
  if (part.number(metric::pcie_width_idle) && !was_sampled_at_work(part)) return;
  if (speed && speed < possible && !part.flag(metric::gpu_chip_to_chip)) {
    degraded(part, out, "slow-link",
             fmt("PCIe link runs at {} GT/s; both its ends can do {}", *speed, *possible));
  }
}

void judge_errors(const Subject& node, const Part& part, Verdicts& out) {
  if (part.number(metric::aer_fatal)) out.covered();
  double fresh = 0;
  for (const Metric* counter : {&metric::aer_fatal, &metric::aer_nonfatal})
    fresh += node.rise(part, *counter).value_or(Rise{}).amount;
  if (fresh > 0) {
    out.fail(part, "aer", Action::drain, count_of(fresh, "new uncorrected PCIe error"));
  } else if (part.flag(metric::aer_fatal)) {
    out.warn(
        part, "aer-earlier", Action::watch,
        count_of(part.number(metric::aer_fatal).value_or(0), "fatal PCIe error") + " earlier in this boot");
  }
}

/// These overlap, so only the first that is too frequent is reported.
void judge_corrected_errors(const Subject& node, const Part& part, Verdicts& out) {
  for (const auto& [counter, counted_by, cause, noun] :
       {std::tuple(&metric::pcie_replays, "", "replays", "PCIe replays"),
        {&metric::pcie_corrected, "", "corrected", "corrected PCIe errors"},
        {&metric::pcie_corrected, "driver", "corrected", "corrected PCIe errors"}}) {
    const Rise rise = node.rise(part, *counter, counted_by).value_or(Rise{});
    if (rise.amount <= replays_per_minute * std::max(rise.seconds / 60, 1.0)) continue;
    out.warn(part, cause, Action::watch,
             fmt("{} {} in {}", rise.amount, noun, duration_text(Seconds(rise.seconds))));
    return;
  }
}

void judge_link(const Subject& node, const Part& part, Verdicts& out) {
  judge_width(node, part, out);
  judge_link_speed(part, out);
  judge_errors(node, part, out);
  judge_corrected_errors(node, part, out);
}

}  // namespace

void pcie(const Subject& node, Verdicts& out) {
  for (const Part& part : node.observed.parts) {
    const bool unused = part.kind == PartKind::rdma_port && part.text(metric::port_state) != "active";
    if (part.kind == PartKind::gpu) continue;
    if (part.flag(metric::pci_silent))
      out.fail(part, "lost", Action::reboot, "it no longer answers on the PCI bus");
    if (!unused) judge_link(node, part, out);
  }
}

void gpu_pcie(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.gpus) judge_link(node, *gpu, out);
}

}  // namespace muster::health::rules
