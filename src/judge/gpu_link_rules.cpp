// What a GPU reports of its NVLink and xGMI links.

#include <algorithm>

#include "base/clock.hpp"
#include "judge/rule.hpp"

namespace muster::rules {
namespace {

void judge_links_of(const Subject& node, const Part& gpu, double up, Verdicts& out) {
  double most = 0;
  for (const Part* other : node.gpus) {
    if (other->text(metric::gpu_model) == gpu.text(metric::gpu_model))
      most = std::max(most, other->number(metric::nvlinks_up).value_or(0));
  }
  const auto expected = node.profile.nvlinks;
  const std::string_view down = gpu.text(metric::nvlinks_down);
  const std::string which = down.empty() || up == 0 ? "" : fmt(" (down: {})", down);
  const Rise recoveries = node.rise(gpu, metric::nvlink_recoveries).value_or(Rise{});
  if (most == 0 && !(expected && node.profile.gpus > 1)) {
    // Unbridged cards and small VMs have no links by design; a board of several SXM GPUs normally has.
    if (expected && node.gpus.size() > 1) {
      out.warn(gpu, "all-down", Action::watch,
               "no NVLink is up; that is right only in a VM that was given none");
    } else if (expected && node.host.text(metric::boot_id).empty()) {
      out.add(Status::unknown, gpu, "all-down", Action::retest,
              "no NVLink is up: a fault, unless this is a VM with one GPU");
    } else {
      out.skip(gpu, GapReason::unsupported, "no NVLink is connected");
    }
  } else if (up < expected.value_or(most)) {
    // Among PCIe cards, one may simply have no bridge.
    out.add(up == 0 && !expected ? Status::warn : Status::fail, gpu, "down", Action::reset,
            fmt("{} of {} NVLinks are up{}", up, expected.value_or(most), which));
  } else if (recoveries.amount > 0) {
    out.warn(gpu, "recoveries", Action::watch,
             fmt("{} NVLink recoveries in {}", recoveries.amount, duration_text(recoveries.seconds)));
  } else {
    out.covered();
  }
}

}  // namespace

void nvlinks(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.gpus) {
    const auto up = gpu->number(metric::nvlinks_up);
    // MIG switches NVLink off.
    if (up && !gpu->flag(metric::mig_enabled)) {
      judge_links_of(node, *gpu, *up, out);
    } else if (!up && !gpu->flag(metric::mig_enabled) && gpu->find(metric::clock_reasons) != nullptr &&
               std::ranges::any_of(node.gpus,
                                   [](const Part* other) { return other->flag(metric::nvlinks_up); })) {
      judge_links_of(node, *gpu, 0, out);
    }
  }
}

void nvlink_fabric(const Subject& node, Verdicts& out) {
  const auto manager = node.host.number(metric::fabric_manager_running);
  if (manager) out.covered();
  if (manager == 0) {
    out.fail({}, "manager-stopped", Action::configure,
             "Fabric Manager is not running, and the NVSwitches need it; start nvidia-fabricmanager");
    return;
  }
  for (const Part* gpu : node.gpus) {
    const std::string_view state = gpu->text(metric::fabric_state);
    const std::string_view status = gpu->text(metric::fabric_status);
    if (state.empty()) continue;
    out.covered();
    if (state == "in progress") {
      // Brief after a boot, and lasting if Fabric Manager is down: one look cannot tell which.
      out.add(Status::unknown, gpu, "registering", Action::retest,
              "it is still joining the NVSwitch fabric; if that lasts, restart Fabric Manager");
    } else if (state != "completed") {
      out.fail(gpu, "not-registered", Action::configure,
               fmt("its fabric state is '{}'; restart Fabric Manager", state));
    } else if (!status.empty() && status != "success") {
      out.fail(gpu, "refused", Action::drain, fmt("it failed to join the NVSwitch fabric ({})", status));
    }
  }
}

void xgmi(const Subject& node, Verdicts& out) {
  const auto in_hive = [](const Part* gpu) { return !gpu->text(metric::xgmi_hive).empty(); };
  const auto members = static_cast<size_t>(std::ranges::count_if(node.gpus, in_hive));
  for (const Part* gpu : node.gpus) {
    if (gpu->number(metric::xgmi_errors)) out.covered();
    const Rise errors = node.rise(*gpu, metric::xgmi_errors).value_or(Rise{});
    if (errors.amount > 0) {
      out.fail(gpu, "uncorrected", Action::drain, count_of(errors.amount, "new uncorrected xGMI error"));
    } else if (gpu->flag(metric::xgmi_errors)) {
      out.warn(gpu, "earlier", Action::watch,
               count_of(gpu->number(metric::xgmi_errors).value_or(0), "uncorrected xGMI error") +
                   " earlier in this boot");
    } else if (!in_hive(gpu) && gpu->number(metric::gpu_partitions) && members * 2 > node.gpus.size()) {
      out.fail(gpu, "outside-hive", Action::reboot,
               fmt("it is in no xGMI hive, where {} others are", members));
    }
  }
}

}  // namespace muster::rules
