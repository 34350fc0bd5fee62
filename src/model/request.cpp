#include "model/request.hpp"

#include <algorithm>

namespace muster::inline model {
namespace {

constexpr Seconds killing_and_reporting = 10s;

bool covers(std::string_view outer, std::string_view inner) {
  return inner.starts_with(outer) && (inner.size() == outer.size() || inner[outer.size()] == '.');
}

bool any_covers(const Strings& list, std::string_view name) {
  return std::ranges::any_of(list, [&](const std::string& entry) { return covers(entry, name); });
}

}  // namespace

bool Selection::wants(std::string_view check) const {
  return (only.empty() || any_covers(only, check)) && !any_covers(skip, check);
}

bool Selection::touches(std::string_view group) const {
  const auto inside = [&](const std::string& entry) { return covers(group, entry); };
  return wants(group) || (!any_covers(skip, group) && std::ranges::any_of(only, inside));
}

Seconds CheckRequest::longest() const {
  const Seconds stressing = stress == Level::quick ? 0s : (2 * gpu_timeout()) - burn_duration;
  Seconds slowest = timeout + (survey ? driver_start_timeout(most_gpus_in_a_node) : 0s);
  if (slow_sources) slowest = std::max(slowest, bmc_timeout());
  for (const SiteCheck& check : site_checks) slowest = std::max(slowest, check.timeout);
  for (const NhcCheck& check : nhc_lines) slowest = std::max(slowest, check.timeout);
  const Seconds sending = traffic.timeout + (loopback_ports.empty() ? 0s : loopback_timeout());
  return wait.value_or(0s) + sending + stressing + slowest + timeout + killing_and_reporting;
}

Seconds time_to_answer(const ProbeRequest& request) {
  if (const auto* task = std::get_if<StorageTask>(&request)) return task->timeout + killing_and_reporting;
  if (const auto* command = std::get_if<RemoteCommand>(&request))
    return command->timeout + killing_and_reporting;
  // Finding the ranks, and then watching them, may each take a few seconds longer than it should.
  if (const auto* ranks = std::get_if<RankRequest>(&request))
    return ranks->duration + (2 * killing_and_reporting);
  return std::get<CheckRequest>(request).longest();
}

}  // namespace muster::inline model
