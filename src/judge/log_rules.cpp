// The kernel log, apart from Xids.

#include "judge/log_rules.hpp"

#include <algorithm>
#include <array>

#include "judge/rule.hpp"
#include "model/event_names.hpp"

namespace muster {
namespace {

struct Known {
  event::Name name;
  Meaning meaning;
  /// The event that shows recovery, and how to say so.
  event::Name cleared_by = {};
  std::string_view recovery = {};
};

constexpr Status pass = Status::pass;
constexpr Status warn = Status::warn;
constexpr Status fail = Status::fail;
constexpr std::string_view reloaded = "the driver was loaded again since";

constexpr std::array known = std::to_array<Known>({
    {event::off_the_bus, {fail, Action::reboot, "the GPU fell off the bus"}, event::nvidia_loaded, reloaded},
    {event::init_failed,
     {fail, Action::reboot, "the driver could not start the GPU"},
     event::nvidia_loaded,
     reloaded},
    {event::link_training,
     {fail, Action::reset, "an NVLink failed to train"},
     event::nvidia_loaded,
     reloaded},
    {event::peermem,
     {warn, Action::watch, "nvidia-peermem met an invalid context, which can stall GPUDirect RDMA"}},
    {event::amd_page_fault, {pass, Action::none, "a GPU page fault, usually the application's"}},
    {event::amd_hang, {warn, Action::watch, "an engine of the GPU hung"}},
    {event::amd_reset,
     {fail, Action::reboot, "a GPU reset began and did not finish"},
     event::amd_reset_done,
     "it has finished since"},
    {event::amd_reset_failed,
     {fail, Action::reboot, "a GPU reset failed"},
     event::amd_reset_done,
     "a later one succeeded"},
    {event::amd_lost, {fail, Action::reboot, "the GPU was lost from the bus; check its power and riser"}},
    {event::amd_uncorrectable, {fail, Action::reset, "an uncorrectable hardware error"}},
    {event::amd_overheated, {fail, Action::drain, "the GPU overheated, and the driver powers the host off"}},
    {event::cable_error, {warn, Action::reseat, "the adapter reports a bad cable or module"}},
    {event::adapter_fault,
     {fail, Action::reboot, "the adapter's firmware failed"},
     event::adapter_recovered,
     "it has recovered since"},
    {event::adapter_overheated, {warn, Action::watch, "the adapter is too hot"}},
    {event::mce_corrected, {warn, Action::watch, "a machine check was corrected"}},
    {event::mce_uncorrected, {fail, Action::drain, "an uncorrected machine check or memory error"}},
    {event::aer_fatal, {fail, Action::drain, "a fatal PCIe error"}},
    {event::aer_nonfatal, {warn, Action::watch, "an uncorrected PCIe error"}},
    {event::lockup, {fail, Action::drain, "a CPU locked up"}},
    {event::out_of_memory, {warn, Action::watch, "the host ran out of memory and killed a process"}},
    {event::job_out_of_memory, {pass, Action::none, "a job passed its own memory limit"}},
    {event::disk_failed, {fail, Action::drain, "a disk or its file system failed"}},
    {event::nfs_silent,
     {fail, Action::drain, "the NFS server stopped responding"},
     event::nfs_back,
     "it has answered since"},
    {event::lustre_evicted, {warn, Action::watch, "a Lustre server evicted this client"}},
});

/// Tempers what the table says with what else is known.
Meaning in_context(const Subject& node, const Event& event, Meaning meaning) {
  const Part* part = node.at_address(event.subject);
  const bool answers = part != nullptr && std::ranges::find(node.gpus, part) != node.gpus.end() &&
                       part->find(metric::temperature) != nullptr;
  // A start can fail for want of memory and work the next time; a paused VM wakes to one lockup.
  const bool retried = event.name.view() == event::init_failed && answers;
  const bool paused = event.name.view() == event::lockup && event.count == 1 && contains(event.line, "soft");
  if (retried || paused || event.detail == "timed out") return {warn, Action::watch, meaning.text};
  return meaning;
}

void judge_events(const Subject& node, std::string_view check, Verdicts& out) {
  if (has_log(node)) out.covered();
  for (const Event& event : node.observed.events) {
    const auto* const entry = std::ranges::find(known, event.name.view(), &Known::name);
    if (entry == known.end() || !entry->name.starts_with(check)) continue;
    const bool cleared = !entry->cleared_by.empty() && followed_by(node, event, entry->cleared_by);
    report_event(node, event, entry->name.substr(check.size()), std::string(entry->meaning.text),
                 in_context(node, event, entry->meaning), cleared ? entry->recovery : "", out);
  }
}

}  // namespace

bool has_log(const Subject& node) {
  return node.host.number(metric::log_lines) &&
         std::ranges::none_of(node.observed.gaps, [](const Gap& gap) { return gap.check == "kernel.log"; });
}

Component component_of(const Subject& node, const Event& event) {
  const Part* part = node.at_address(event.subject);
  return part != nullptr ? Component(part) : Component(event.subject);
}

bool followed_by(const Subject& node, const Event& event, std::string_view name, int code,
                 std::string_view detail) {
  return std::ranges::any_of(node.observed.events, [&](const Event& later) {
    return later.last > event.last && later.boots_ago == event.boots_ago && later.code == code &&
           later.name.view() == name && later.detail == detail &&
           (later.subject.empty() || event.subject.empty() || later.subject == event.subject);
  });
}

void report_event(const Subject& node, const Event& event, Symbol cause, const std::string& title,
                  Meaning meaning, std::string_view cleared_by, Verdicts& out) {
  std::string message = event.count > 1 ? fmt("{} ({:.0f} times)", title, event.count) : title;
  const auto boots = std::ranges::count_if(node.observed.events, [&](const Event& other) {
    return other.name == event.name && other.code == event.code && other.subject == event.subject &&
           other.detail == event.detail;
  });
  if (!event.repair.empty()) {
    message += fmt("; repaired: {}", event.repair);
    meaning = {pass, Action::none, ""};
  } else if (!cleared_by.empty() && meaning.action != Action::replace) {
    message += fmt("; cleared: {}", cleared_by);
    meaning = {pass, Action::none, ""};
  } else if (event.boots_ago > 0 && meaning.action != Action::replace) {
    message += ", before a later reboot";
    meaning = meaning.status == fail ? Meaning{warn, Action::watch, ""} : Meaning{pass, Action::none, ""};
  } else if (boots >= 3 && meaning.status == fail) {
    message += fmt("; it has outlived {} reboots", boots - 1);
    meaning.action = Action::replace;
  }
  out.add(meaning.status, component_of(node, event), cause, meaning.action, std::move(message));
}

namespace rules {

void kernel_log(const Subject& node, Verdicts& out) {
  if (has_log(node)) out.covered();
  if (const auto lost = node.host.number(metric::log_lost); lost > 0) {
    out.warn({}, "wrapped", Action::configure,
             fmt("the first {}lines of this boot's log are overwritten, so older faults are unknown; "
                 "keep a journal, or raise log_buf_len",
                 lost > 1 ? fmt("{:.0f} ", *lost) : ""));
  }
}

void nvidia_log(const Subject& node, Verdicts& out) { judge_events(node, "kernel.nvidia.", out); }
void amdgpu_log(const Subject& node, Verdicts& out) { judge_events(node, "kernel.amdgpu.", out); }
void mlx5_log(const Subject& node, Verdicts& out) { judge_events(node, "kernel.mlx5.", out); }
void mce(const Subject& node, Verdicts& out) { judge_events(node, "kernel.mce.", out); }
void aer_log(const Subject& node, Verdicts& out) { judge_events(node, "kernel.aer.", out); }
void lockups(const Subject& node, Verdicts& out) { judge_events(node, "kernel.host.", out); }
void oom(const Subject& node, Verdicts& out) { judge_events(node, "kernel.oom.", out); }
void storage_log(const Subject& node, Verdicts& out) { judge_events(node, "kernel.storage.", out); }

void flaps(const Subject& node, Verdicts& out) {
  // Azure's health checks fail an InfiniBand link at five drops in 24 hours. Bringing a link up logs one or
  // two.
  constexpr double flapping = 5;
  constexpr double suspicious = 3;
  if (node.host.number(metric::log_lines)) out.covered();
  // The kernel and networkd may both log each drop; the one that saw more counts.
  std::vector<Event> drops;
  std::ranges::copy_if(node.observed.events, std::back_inserter(drops),
                       [](const Event& event) { return event.most_in_a_day >= suspicious; });
  std::ranges::stable_sort(drops, std::greater(), &Event::most_in_a_day);
  Strings reported;
  for (const Event& event : drops) {
    const std::string link = fmt("{} {}", event.subject, event.boots_ago);
    if (contains(reported, link)) continue;
    reported.push_back(link);
    const bool bad = event.most_in_a_day >= flapping && event.subject.starts_with("ib");
    Event once = event;
    once.count = 1;
    report_event(node, once, "flapping",
                 fmt("the link dropped {:.0f} times within a day", event.most_in_a_day),
                 {bad ? fail : warn, bad ? Action::reseat : Action::watch, ""}, "", out);
  }
}

}  // namespace rules
}  // namespace muster
