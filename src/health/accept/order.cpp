#include "health/accept/order.hpp"

#include "health/accept/record.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::health::acceptance {

void hold_to_the_order(const Profile& profile, Node& node) {
  const std::map<std::string_view, bool> is_stated{
      {"gpus", profile.gpus.has_value()},          {"nvlinks", profile.nvlinks.has_value()},
      {"cpus", profile.cpus.has_value()},          {"memory", profile.memory_gib.has_value()},
      {"drives", profile.nvme_drives.has_value()}, {"ports", profile.rdma_ports && profile.rdma_rate}};
  for (Finding& finding : node.findings) {
    if (finding.check.view() != check_id::host_drift || finding.status != Status::warn) continue;
    const auto amount = is_stated.find(finding.cause.view());
    if (amount == is_stated.end() || amount->second) continue;
    finding.status = Status::fail;
    finding.action = Action::drain;
  }
}

bool is_total_rate(const Finding& finding) {
  return finding.check.view() == check_id::host_drift && finding.cause.view() == "ports";
}

void note_uncounted_parts(const Profile& profile, Node& node) {
  const Part& host = std::as_const(node.observed).host();
  if (host.readings.empty()) return;
  const auto note = [&](std::string_view component, std::string message) {
    node.findings.push_back({.check = check_id::host_profile,
                             .status = Status::skip,
                             .cause = name_of(GapReason::unavailable),
                             .component = std::string(component),
                             .message = std::move(message)});
  };
  if (!profile.gpus && !host.number(metric::scheduler_gpus))
    note(uncounted_gpus, "neither a profile nor the scheduler says how many there should be; give --profile");
  Strings unstated;
  for (const auto& [what, amount] : {std::pair("CPUs", profile.cpus),
                                     {"memory", profile.memory_gib},
                                     {"NVMe drives", profile.nvme_drives},
                                     {"fabric ports", profile.rdma_ports}}) {
    if (!amount) unstated.emplace_back(what);
  }
  if (!unstated.empty())
    note("", fmt("compared only with comparable nodes, since no profile says what was ordered: {}",
                 join(unstated, ", ")));
}

}  // namespace muster::health::acceptance
