// Xids and SXids. The meanings follow NVIDIA's Xid catalog and Fabric Manager guide; "watch" and "replace"
// are operators' practice.

#include <algorithm>
#include <map>

#include "judge/log_rules.hpp"
#include "judge/rule.hpp"
#include "model/event_names.hpp"

namespace muster::rules {
namespace {

constexpr Meaning ignore(std::string_view text) { return {Status::pass, Action::none, text}; }
constexpr Meaning watch(std::string_view text) { return {Status::warn, Action::watch, text}; }
constexpr Meaning fault(Action action, std::string_view text) { return {Status::fail, action, text}; }

constexpr int cleanup_xid = 45;
constexpr int recovery_xid = 154;

bool among(int code, std::initializer_list<int> codes) {
  return std::ranges::find(codes, code) != codes.end();
}

/// The process that a line names does not matter: it is only who was there.
Meaning xid_meaning(const Event& event) {
  const int code = event.code;
  if (among(code, {11, 13, 25, 31, 32, 43, 69})) return ignore("usually the application's own fault");
  if (code == cleanup_xid) return ignore("clean-up after a job was killed or failed");
  if (among(code, {106, 107})) return ignore("a test message");
  if (code == 63) return ignore("a memory remap was recorded; gpu.remap tells whether it is pending");
  if (among(code, {48, 171, 172})) return fault(Action::reset, "double-bit ECC error");
  if (code == 64) return fault(Action::replace, "a memory remap failed");
  if (code == 92) return watch("many single-bit ECC errors");
  if (code == 94) return watch("a memory error, contained to one job");
  if (among(code, {95, 140})) return fault(Action::reset, "uncontained memory error");
  if (among(code, {74, 136, 155})) return fault(Action::reset, "NVLink error");
  if (code >= 144 && code <= 150) {
    return event.detail == "fatal" ? fault(Action::reset, "fatal NVLink error")
                                   : watch("NVLink error that was not fatal");
  }
  if (code == 79) return fault(Action::reboot, "the GPU fell off the bus");
  if (among(code, {119, 120})) return fault(Action::reboot, "its GSP firmware timed out or failed");
  if (among(code, {46, 62, 109, 110, 143, 156, 158}))
    return fault(Action::reset, "the GPU halted, timed out or failed to start");
  if (code == 54) return fault(Action::drain, "its auxiliary power is not connected");
  if (code == recovery_xid) {
    if (event.detail == "0x0") return ignore("the driver asks for nothing");
    return event.detail == "0x2" ? fault(Action::reboot, "the driver asks for a reboot")
                                 : fault(Action::reset, "the driver asks for a reset");
  }
  return watch("");
}

Meaning sxid_meaning(const Event& event) {
  const int code = event.code;
  if (event.detail == "fatal") {
    const bool whole_fabric = among(code, {10003, 12020, 22003, 22011}) || (code >= 23001 && code <= 23017);
    return whole_fabric ? fault(Action::reboot, "the NVSwitch fabric is lost")
                        : fault(Action::reset, "an NVSwitch link is lost");
  }
  if (among(code, {11012, 11021, 11022, 11023, 12021, 12023, 15008, 15011, 22013, 24001, 24002, 24003})) {
    return ignore("corrected or harmless");
  }
  return watch(among(code, {10004, 10005}) ? "an NVSwitch overheated; check its cooling"
                                           : "an NVSwitch error that was not fatal");
}

/// The evidence that a GPU has recovered from an Xid, or "". Age is never evidence.
std::string_view recovery_from(const Subject& node, const Event& event, const Meaning& meaning) {
  if (meaning.status != Status::fail || meaning.action == Action::drain) return "";
  if (followed_by(node, event, event::nvidia_loaded)) return "the driver was loaded again since";
  if (followed_by(node, event, event::xid, recovery_xid, "0x0"))
    return "the driver has since withdrawn its call for recovery";
  const Part* gpu = node.at_address(event.subject);
  if (gpu == nullptr) return "";
  if (event.code == recovery_xid && gpu->text(metric::gpu_recovery) == "none")
    return "the driver asks for nothing now";
  // These errors raise the volatile count, which only a reset brings back to zero.
  const bool reset = gpu->number(metric::ecc_uncorrected) == 0 && !gpu->flag(metric::remap_pending);
  return among(event.code, {48, 95, 171, 172}) && reset ? "the GPU was reset since, and its memory is sound"
                                                        : "";
}

std::string title_of(const Event& event, const Meaning& meaning) {
  const std::string_view kind = event.name.view() == event::xid ? "Xid" : "SXid";
  return meaning.text.empty() ? event.line : fmt("{} {}: {}", kind, event.code, meaning.text);
}

/// Xids come in bursts. Of those still standing on one GPU the first is the cause, and the gravest sets the
/// action.
void judge_burst(const Subject& node, const std::vector<const Event*>& events, Verdicts& out) {
  const auto standing = [&](const Event* event) {
    const Meaning meaning = xid_meaning(*event);
    return meaning.status == Status::fail && event->repair.empty() &&
           (meaning.action == Action::replace || recovery_from(node, *event, meaning).empty());
  };
  const auto cause = std::ranges::find_if(events, standing);
  if (cause == events.end()) {
    for (const Event* event : events) {
      const Meaning meaning = xid_meaning(*event);
      report_event(node, *event, fmt("xid-{}", event->code), title_of(*event, meaning), meaning,
                   recovery_from(node, *event, meaning), out);
    }
    return;
  }
  Meaning meaning = xid_meaning(**cause);
  Strings others;
  for (const Event* event : events) {
    if (event == *cause || !standing(event)) continue;
    meaning.action = std::max(meaning.action, xid_meaning(*event).action);
    if (event->code != (*cause)->code) others.push_back(std::to_string(event->code));
  }
  const std::string then = others.empty() ? "" : ", then Xid " + join_some(others, 4);
  report_event(node, **cause, fmt("xid-{}", (*cause)->code), title_of(**cause, meaning) + then, meaning, "",
               out);
}

}  // namespace

void xid(const Subject& node, Verdicts& out) {
  if (has_log(node)) out.covered();
  std::map<std::pair<int, std::string_view>, std::vector<const Event*>> by_boot_and_gpu;
  for (const Event& event : node.observed.events) {
    if (event.name.view() == event::xid) by_boot_and_gpu[{event.boots_ago, event.subject}].push_back(&event);
  }
  for (auto& [gpu, events] : by_boot_and_gpu) {
    std::ranges::sort(events, {}, &Event::first);
    judge_burst(node, events, out);
  }
}

void sxid(const Subject& node, Verdicts& out) {
  if (has_log(node)) out.covered();
  for (const Event& event : node.observed.events) {
    if (event.name.view() != event::sxid) continue;
    const Meaning meaning = sxid_meaning(event);
    const bool reloaded = meaning.action == Action::reset && followed_by(node, event, event::nvidia_loaded);
    report_event(node, event, fmt("sxid-{}", event.code), title_of(event, meaning), meaning,
                 reloaded ? "the driver was loaded again since" : "", out);
  }
}

}  // namespace muster::rules
