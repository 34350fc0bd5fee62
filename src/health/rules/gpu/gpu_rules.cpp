// What the driver says of the GPUs, and how they are set up.

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "health/rules/gpu/driver_hangs.hpp"
#include "health/rules/rule.hpp"

namespace muster::health::rules {
namespace {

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

void gpu_driver(const Subject& node, Verdicts& out) {
  if (node.host.number(metric::driver_hangs) >= hangs_that_fail) {
    out.fail({}, "hung", Action::reboot, fmt("the driver has hung in {} checks in a row", hangs_that_fail));
  }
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
    if (asked == "imex")
      out.fail(gpu, "imex", Action::configure,
               "the driver asks for its IMEX domain to be recovered; restart nvidia-imex");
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

void persistence(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.gpus) {
    const auto mode = gpu->number(metric::persistence_mode);
    if (mode == 1) out.covered();
    if (mode != 0) continue;
    const auto is_named = [&](const char* brand) { return contains(gpu->text(metric::gpu_model), brand); };
    // The driver starts its GPUs one after another, so the wait grows with their number.
    if (node.gpus.size() < 2 ||
        std::ranges::any_of(std::array{"GeForce", "RTX", "Quadro", "TITAN"}, is_named)) {
      out.skip(gpu, GapReason::unsupported, "persistence mode is off, as is usual on such a machine");
    } else {
      out.warn(
          gpu, "off", Action::configure,
          "persistence mode is off, so each job may wait for the driver to start; run nvidia-persistenced");
    }
  }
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

}  // namespace muster::health::rules
