// Whether the GPUs are there, and how they are set up.

#include <algorithm>
#include <functional>
#include <map>

#include "judge/rule.hpp"

namespace muster::rules {
namespace {

bool driver_answered(const Subject& node, std::string_view vendor) {
  if (vendor == "nvidia") return node.host.number(metric::driver_gpus).has_value();
  return std::ranges::any_of(node.host.find_all(metric::driver_version),
                             [&](const Reading* r) { return r->peer.view() == vendor; });
}

bool driver_hung(const Subject& node) {
  return std::ranges::any_of(
      node.observed.gaps, [](const Gap& gap) { return gap.check == "gpu.driver" && gap.component.empty(); });
}

void account_for(const Subject& node, const Part& gpu, Verdicts& out) {
  const std::string where = gpu.name() == gpu.key ? "" : fmt(" ({})", gpu.key);
  if (gpu.flag(metric::gpu_lost) || gpu.flag(metric::pci_silent)) {
    out.fail(gpu, "lost", Action::reboot,
             fmt("the GPU{} has fallen off the bus; replace it if that repeats", where));
  } else if (gpu.flag(metric::gpu_shown)) {
    out.covered();
  } else if (gpu.text(metric::pci_driver) == "vfio-pci") {
    out.skip(gpu, GapReason::unsupported, "passed through to a virtual machine");
  } else if (const std::string_view hider = gpu.text(metric::gpu_hidden_by); !hider.empty()) {
    out.skip(gpu, GapReason::denied, fmt("on the PCI bus, but hidden from this {}", hider));
  } else if (driver_answered(node, gpu.text(metric::gpu_vendor)) && !driver_hung(node)) {
    out.fail(gpu, "not-shown", Action::reboot, "the GPU is on the PCI bus, but its driver does not show it");
  }
}

/// Calls `odd` for each GPU whose value differs from what most GPUs of its model have.
void find_odd_ones(const Subject& node, const std::function<std::string(const Part&)>& value_of,
                   const std::function<void(const Part&, const std::string& usual)>& odd) {
  std::map<std::string_view, std::map<std::string, int>> votes;
  for (const Part* gpu : node.gpus) {
    if (const std::string value = value_of(*gpu); !value.empty())
      ++votes[gpu->text(metric::gpu_model)][value];
  }
  for (const Part* gpu : node.gpus) {
    const std::string value = value_of(*gpu);
    if (value.empty()) continue;
    const auto& tally = votes[gpu->text(metric::gpu_model)];
    const auto usual = std::ranges::max_element(tally, {}, [](const auto& vote) { return vote.second; });
    if (usual->second > tally.at(value)) odd(*gpu, usual->first);
  }
}

}  // namespace

void gpu_count(const Subject& node, Verdicts& out) {
  const auto listed = node.host.number(metric::driver_gpus);
  const auto on_bus = node.host.number(metric::pci_devices);
  const std::vector<const Part*> all = node.observed.all(PartKind::gpu);
  for (const Part* gpu : all) {
    if (listed || on_bus || gpu->flag(metric::gpu_lost)) account_for(node, *gpu, out);
  }
  if (!listed && !on_bus) return;

  const double found = std::max(static_cast<double>(all.size()), listed.value_or(0));
  const auto shown = std::ranges::count_if(
      node.gpus, [](const Part* gpu) { return gpu->text(metric::gpu_vendor) == "nvidia"; });
  const std::string_view confinement = node.host.text(metric::confinement);
  if (found < node.profile.gpus && on_bus == 0 && !confinement.empty()) {
    out.skip({}, GapReason::denied,
             fmt("{} of {} GPUs can be seen from this {}", found, *node.profile.gpus, confinement));
  } else if (found < node.profile.gpus) {
    out.fail({}, "missing", Action::reboot,
             fmt("{} found; {} has {}", count_of(found, "GPU"), node.profile_name(), *node.profile.gpus))
        .source = node.profile.source;
  } else if (listed && *listed < static_cast<double>(shown)) {
    out.fail({}, "lost", Action::reboot,
             fmt("the driver showed {} GPUs before the tests, and {} after", shown, *listed));
  } else if (found == 0 && !driver_hung(node)) {
    out.add(Status::skip, {}, "no-gpu", Action::none, "no GPU was found, so only the host was checked");
  }
}

void gpu_driver(const Subject& node, Verdicts& out) {
  if (node.host.flag(metric::driver_mismatch)) {
    out.fail({}, "mismatch", Action::reboot,
             "the NVIDIA driver and its library differ in version, as after an upgrade without a reboot");
  }
  for (const Part* gpu : node.gpus) {
    if (gpu->find(metric::gpu_vendor) != nullptr) out.covered();
    if (const std::string_view error = gpu->text(metric::gpu_error); !error.empty()) {
      out.add(Status::unknown, gpu, "error", Action::retest, std::string(error));
    }
  }
}

void gpu_recovery(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    const std::string_view asked = gpu->text(metric::gpu_recovery);
    if (!asked.empty()) out.covered();
    if (asked == "reset") out.fail(gpu, "reset", Action::reset, "the driver asks for this GPU to be reset");
    if (asked == "reboot")
      out.fail(gpu, "reboot", Action::reboot, "the driver asks for the node to be rebooted");
    if (gpu->flag(metric::inforom_corrupt)) {
      out.fail(gpu, "inforom", Action::replace, "its infoROM, which records memory repairs, is corrupted");
    }
  }
}

void power(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.gpus) {
    const auto limit = gpu->number(metric::power_limit);
    const auto usual = gpu->number(metric::power_limit_default);
    if (!limit || !usual) continue;
    out.covered();
    if (*limit < 0.99 * *usual) {
      out.warn(gpu, "capped", Action::configure,
               fmt("power limit is {:.0f} W, below its default of {:.0f} W", *limit, *usual));
    }
  }
}

void mig(const Subject& node, Verdicts& out) {
  const auto state = [](bool on) { return on ? "on" : "off"; };
  for (const Part* gpu : node.gpus) {
    const auto enabled = gpu->number(metric::mig_enabled);
    if (enabled || gpu->number(metric::gpu_partitions)) out.covered();
    if (!enabled) continue;
    const bool on = *enabled != 0;
    if (node.profile.mig && on != *node.profile.mig) {
      out.warn(gpu, "mode", Action::configure,
               fmt("MIG is {}; {} has it {}", state(on), node.profile_name(), state(!on)));
    } else if (gpu->number(metric::mig_pending).value_or(*enabled) != *enabled) {
      out.warn(gpu, "pending", Action::configure,
               fmt("MIG is {}, and will be {} after the next reset", state(on), state(!on)));
    }
  }
  const auto partitions = [](const Part& gpu) {
    const auto count = gpu.number(metric::gpu_partitions);
    return count ? figure(*count) : "";
  };
  find_odd_ones(node, partitions, [&](const Part& gpu, const std::string& usual) {
    out.warn(gpu, "partitions", Action::watch,
             fmt("it offers {} partitions, where the others offer {}", partitions(gpu), usual));
  });
}

void versions(const Subject& node, Verdicts& out) {
  const std::string driver(node.host.text(metric::driver_version));
  if (driver.empty()) return;
  out.covered();
  if (!node.profile.min_driver.empty() && is_digit(driver[0]) &&
      natural_less(driver, node.profile.min_driver)) {
    out.warn({}, "old-driver", Action::configure,
             fmt("driver {}; {} needs {} or later", driver, node.profile_name(), node.profile.min_driver));
  }
  const auto vbios = [](const Part& gpu) { return std::string(gpu.text(metric::gpu_vbios)); };
  find_odd_ones(node, vbios, [&](const Part& gpu, const std::string& usual) {
    out.warn(gpu, "vbios", Action::watch, fmt("VBIOS {}, where the others have {}", vbios(gpu), usual));
  });
}

void dcgm(const Subject& node, Verdicts& out) {
  for (const Part& part : node.observed.parts) {
    for (const Reading* result : part.find_all(metric::dcgm_result)) {
      const std::string_view status = before(result->text(), ":");
      const std::string message = fmt("DCGM's test '{}': {}", result->peer.view(), result->text());
      // DCGM fails a GPU whose persistence mode is off, which slows its start and harms nothing.
      // Other warnings may stand before that one, or after it.
      const bool setting = contains(lower(result->text().substr(0, 32)), "persistence mode") &&
                           !contains(after(message, "as root."), "GPU");
      if (status == "pass") {
        out.covered();
      } else if (status == "skip" || status == "not run") {
        out.skip(part, GapReason::unsupported, message);
      } else if (status == "warn" || (status == "fail" && setting)) {
        out.warn(part, "warned", setting ? Action::configure : Action::watch, message);
      } else if (status == "fail") {
        out.fail(part, "failed", Action::drain, message);
      } else {
        out.add(Status::unknown, part, "failed", Action::retest, message);
      }
    }
  }
}

}  // namespace muster::rules
