// Whether every GPU that should be there is there.

#include <algorithm>

#include "health/rules/direct_evidence.hpp"
#include "health/rules/gpu/board.hpp"
#include "health/rules/inventory.hpp"
#include "health/rules/rule.hpp"
#include "model/tool_metrics.hpp"

namespace muster::health::rules {
namespace {

bool driver_answered(const Subject& node, std::string_view vendor) {
  if (vendor == "nvidia") return node.host.number(metric::driver_gpus).has_value();
  return std::ranges::any_of(node.host.find_all(metric::driver_version),
                             [&](const Reading* r) { return r->peer.view() == vendor; });
}

bool driver_hung(const Subject& node) {
  return std::ranges::any_of(node.observed.gaps, [](const Gap& gap) {
    return gap.check == check_id::gpu_driver && gap.component.empty();
  });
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
  } else if (!driver_answered(node, gpu.text(metric::gpu_vendor)) || driver_hung(node)) {
    return;
  } else if (gpu.text(metric::pci_driver) == "nouveau") {
    out.fail(gpu, "not-shown", Action::configure,
             "nouveau has taken the GPU; blacklist that module, and reboot");
  } else {
    out.fail(gpu, "not-shown", Action::reboot, "the GPU is on the PCI bus, but its driver does not show it");
  }
}

struct ExpectedGpus {
  double count = 0;
  /// Such as "profile nd-h100-v5 has 8".
  std::string reason;
  Symbol source;
};

/// A scheduler may offer a partitioned GPU as several, so its count then says nothing.
bool any_is_partitioned(const Subject& node) {
  return std::ranges::any_of(node.gpus, [](const Part* gpu) {
    return gpu->flag(metric::mig_enabled) || gpu->number(metric::gpu_partitions) > 1;
  });
}

/// The most that any source expects. Of sources that agree, the first is named.
ExpectedGpus expected_gpus(const Subject& node) {
  std::vector<ExpectedGpus> sources{{}};
  if (const auto count = node.profile.gpus)
    sources.push_back({*count, fmt("{} has {}", node.profile_name(), *count), node.profile.source});
  if (const auto count = node.host.number(metric::scheduler_gpus); count && !any_is_partitioned(node))
    sources.push_back({*count, fmt("the scheduler expects {}", *count)});
  const auto board = board_of(node);
  if (board && !node.profile.gpus && !is_change_recorded(node.inventory, node.host))
    sources.push_back({board->gpus, fmt("{} has {}; {}", board->name, board->gpus, how_to_record_a_change)});
  const auto earlier = static_cast<double>(node.inventory.all(PartKind::gpu).size());
  sources.push_back({earlier, fmt("this machine had {}; {}", earlier, how_to_record_a_change)});
  return *std::ranges::max_element(sources, {}, &ExpectedGpus::count);
}

/// " (gone: 0000:4a:00.0 GPU-1f6d...)", as far as the inventory can tell. Numbers such as gpu3 have moved.
std::string name_those_gone(const Subject& node) {
  const bool all_identified = std::ranges::none_of(node.observed.all(PartKind::gpu),
                                                   [](const Part* gpu) { return gpu->identity.empty(); });
  Strings gone;
  for (const Part* record : node.inventory.all(PartKind::gpu)) {
    // Addresses too can move when a device goes, so UUIDs are better.
    const Part* now = all_identified && !record->identity.empty()
                          ? node.observed.find_same(*record)
                          : node.observed.find(PartKind::gpu, record->key);
    if (now == nullptr) gone.emplace_back(trim(record->key + " " + record->identity));
  }
  return gone.empty() ? "" : fmt(" (gone: {})", join_some(gone, 2));
}

/// A tool's output does not say whether it saw the whole machine, but hardly anyone is given all of a board
/// except one GPU.
bool seems_to_lack_one(const Subject& node, const std::vector<const Part*>& gpus) {
  if (node.profile.gpus || static_cast<double>(gpus.size()) + 1 != gpus_on_a_baseboard) return false;
  return std::ranges::all_of(gpus, [&](const Part* gpu) {
    const auto partners = std::ranges::count_if(gpu->find_all(metric::nvlinks_to_peer),
                                                [](const Reading* links) { return links->number() > 0; });
    const bool is_on_board = (node.profile.nvlinks && node.profile.rated.links_gbs) ||
                             static_cast<size_t>(partners) + 1 == gpus.size();
    return is_on_board && gpu->flag(metric::gpu_shown);
  });
}

}  // namespace

void gpu_count(const Subject& node, Verdicts& out) {
  const auto listed = node.host.number(metric::driver_gpus);
  const auto on_bus = node.host.number(metric::pci_devices);
  const std::vector<const Part*> all = node.observed.all(PartKind::gpu);
  for (const Part* gpu : all) {
    if (listed || on_bus || gpu->flag(metric::gpu_lost)) account_for(node, *gpu, out);
  }
  const bool is_from_a_file = !on_bus && !node.host.number(metric::virtual_machine);
  if (is_from_a_file && listed.value_or(0) < gpus_on_a_baseboard && seems_to_lack_one(node, all)) {
    out.add(Status::unknown, {}, "missing", Action::retest,
            "7 GPUs are shown, but their board has 8: one is lost, or was hidden from the tool");
  }
  if (!listed && !on_bus) return;

  const double found = std::max(static_cast<double>(all.size()), listed.value_or(0));
  const ExpectedGpus expected = expected_gpus(node);
  const auto shown = std::ranges::count_if(
      node.gpus, [](const Part* gpu) { return gpu->text(metric::gpu_vendor) == "nvidia"; });
  const std::string_view confinement = node.host.text(metric::confinement);
  if (found < expected.count && on_bus == 0 && !confinement.empty()) {
    out.skip({}, GapReason::denied,
             fmt("{} of {} GPUs can be seen from this {}", found, expected.count, confinement));
  } else if (found < expected.count) {
    const bool had_more = found < static_cast<double>(node.inventory.all(PartKind::gpu).size());
    out.fail({}, "missing", Action::reboot,
             fmt("{} found{}; {}", count_of(found, "GPU"), name_those_gone(node), expected.reason))
        .source = had_more ? Symbol(earlier_boots_source) : expected.source;
  } else if (listed && *listed < static_cast<double>(shown)) {
    out.fail({}, "lost", Action::reboot,
             fmt("the driver showed {} GPUs before the tests, and {} after", shown, *listed));
  } else if (found == 0 && !driver_hung(node)) {
    out.add(Status::skip, {}, no_gpu_cause, Action::none, "no GPU was found, so only the host was checked");
  }
}

}  // namespace muster::health::rules
