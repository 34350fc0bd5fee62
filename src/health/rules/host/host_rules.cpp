// The host: CPUs, memory, the clock, and what the profile names.

#include <algorithm>
#include <set>

#include "health/rules/rule.hpp"
#include "util/byte_size.hpp"

namespace muster::health::rules {

void profile(const Subject& node, Verdicts& out) {
  const std::string_view size = node.host.text(metric::vm_size);
  if (!size.empty() && !node.profile.gpus && !node.gpus.empty()) {
    out.skip({}, GapReason::unavailable, fmt("no profile describes {}, so its parts were not counted", size));
  }
}

void cpu(const Subject& node, Verdicts& out) {
  const auto online = node.host.number(metric::cpus_online);
  if (!online) return;
  out.covered();
  const double present = node.host.number(metric::cpus_present).value_or(*online);
  // With SMT switched off, the sibling threads stay present but offline.
  const bool siblings_off = node.host.number(metric::cpu_smt) == 0;
  if (online < node.profile.cpus) {
    out.fail({}, "missing", Action::drain,
             fmt("{} CPUs online; {} has {}", *online, node.profile_name(), *node.profile.cpus))
        .source = node.profile.source;
  } else if (*online < present && !siblings_off && !node.profile.cpus) {
    out.warn({}, "offline", Action::configure, fmt("{} of {} CPUs are offline", present - *online, present));
  }
}

void memory(const Subject& node, Verdicts& out) {
  const auto total = node.host.number(metric::memory_total);
  if (!total) return;
  const auto expected = node.profile.memory_gib;
  // The kernel's own share of memory varies between releases.
  const double tolerance = node.profile.memory_tolerance.value_or(3) / 100;
  if (expected && *total < *expected * (1 - tolerance)) {
    out.fail({}, "missing", Action::drain,
             fmt("{} GiB of memory; {} has {}", figure(*total), node.profile_name(), figure(*expected)))
        .source = node.profile.source;
  } else {
    out.pass({}, fmt("{} GiB of memory{}", figure(*total), expected ? "" : "; not compared"));
  }
}

void numa(const Subject& node, Verdicts& out) {
  const auto nodes = node.host.find_all(metric::numa_memory);
  if (nodes.empty()) return;
  out.covered();
  if (node.profile.numa_nodes && static_cast<double>(nodes.size()) != *node.profile.numa_nodes) {
    out.warn({}, "layout", Action::configure,
             fmt("{} with CPUs; {} has {}", count_of(nodes.size(), "NUMA node"), node.profile_name(),
                 *node.profile.numa_nodes));
  }
  double most = 0;
  for (const Reading* numa_node : nodes) most = std::max(most, numa_node->number());
  for (const Reading* numa_node : nodes) {
    // One DIMM of eight is 12%; the kernel's reservations are a few.
    if (numa_node->number() >= 0.9 * most) continue;
    out.warn(numa_node->peer.str(), "unbalanced", Action::watch,
             fmt("{} GiB of memory, where another NUMA node has {}: a DIMM may be missing",
                 figure(numa_node->number()), figure(most)));
  }
}

void edac(const Subject& node, Verdicts& out) {
  Strings seen;
  auto counts = node.host.find_all(metric::edac_uncorrected);
  // The latest sample of each controller comes last.
  std::ranges::reverse(counts);
  for (const Reading* count : counts) {
    const std::string controller = count->peer.str();
    if (contains(seen, controller)) continue;
    seen.push_back(controller);
    out.covered();
    const auto corrected = node.rise(node.host, metric::edac_corrected, count->peer);
    if (count->number() > 0) {
      out.fail(controller, "uncorrected", Action::replace,
               count_of(count->number(), "uncorrected error") + " in host memory");
    } else if (corrected && corrected->amount >= 100) {
      out.warn(controller, "corrected", Action::watch,
               fmt("{} new corrected errors in host memory", corrected->amount));
    }
  }
}

/// It shows in a VM too, which has no EDAC. The kernel also retires pages that are only wearing out.
void retired_memory(const Subject& node, Verdicts& out) {
  const auto bytes = node.host.number(metric::memory_retired);
  if (bytes) out.covered();
  if (bytes > 0) {
    out.warn({}, "retired", Action::watch,
             fmt("the kernel has retired {} of host memory as faulty", byte_size_text(*bytes)));
  }
}

void clock(const Subject& node, Verdicts& out) {
  const auto synchronised = node.host.number(metric::clock_synchronised);
  if (!synchronised) return;
  if (*synchronised != 0) {
    out.covered();
  } else if (node.host.flag(metric::virtual_machine) && !node.host.flag(metric::clock_daemon)) {
    // A hypervisor can set its guest's clock without the guest's kernel knowing.
    out.skip({}, GapReason::unsupported,
             "this VM has no time daemon, and whether its hypervisor sets the clock cannot be seen");
  } else {
    out.warn({}, "unsynchronised", Action::configure,
             "the clock is not synchronised; start chrony or systemd-timesyncd");
  }
}

void memlock(const Subject& node, Verdicts& out) {
  const auto limit = node.host.number(metric::memlock);
  if (!limit || !node.host.flag(metric::rdma_ports)) return;
  out.covered();
  // Some distributions allow an eighth of memory, which is ample; the old defaults are 64 KiB to 64 MiB.
  constexpr double ample = 4.0 * (1 << 30);
  if (*limit >= 0 && *limit < ample) {
    out.warn({}, "low", Action::configure,
             fmt("only {} MiB of memory may be locked, too little for RDMA; set memlock to unlimited",
                 figure(*limit / (1 << 20))));
  }
}

void modules(const Subject& node, Verdicts& out) {
  for (const Reading* module : node.host.find_all(metric::module_loaded)) {
    out.covered();
    if (module->number() == 0) {
      out.fail(module->peer.str(), "missing", Action::configure,
               "the kernel module is not loaded; the profile names it");
    }
  }
}

void services(const Subject& node, Verdicts& out) {
  for (const Reading* service : node.host.find_all(metric::service_state)) {
    out.covered();
    const std::string_view state = service->text();
    if (state == "active" || state == "reloading") continue;
    out.add(state == "activating" ? Status::warn : Status::fail, service->peer.str(), "inactive",
            Action::configure, fmt("the service is {}; the profile expects it active", state));
  }
}

/// Only ever a warning: in the middle of an upgrade the majority is the one that is behind.
void drift(const Subject& node, Verdicts& out) {
  for (const Trait& trait : node.peers.nodes() > 1 ? traits_of(node.observed) : std::vector<Trait>()) {
    const Usual& usual = node.peers.usual(trait);
    if (usual.nodes > 1) out.covered();
    // The kernel's own share of memory varies a little.
    if (trait.amount ? *trait.amount >= 0.98 * usual.amount.value_or(0) : trait.value == usual.value)
      continue;
    out.warn(std::string(trait.what), lower(trait.what), trait.amount ? Action::watch : Action::configure,
             fmt("{}, where {} {} {}", trait.value, count_of(usual.nodes, "comparable node"),
                 usual.nodes == 1 ? "has" : "have", usual.value));
  }
}

void site(const Subject& node, Verdicts& out) {
  for (const Reading* result : node.host.find_all(metric::site_result)) {
    const Status status = parse_enum<Status>(before(result->text(), ":")).value_or(Status::unknown);
    Action action = Action::none;
    if (status == Status::warn) action = Action::watch;
    if (status == Status::fail) action = Action::drain;
    out.add(status, result->peer.str(), status == Status::pass ? Symbol() : result->peer, action,
            std::string(after(result->text(), ": ")));
  }
}

void nhc(const Subject& node, Verdicts& out) {
  std::set<std::string_view> answered;
  for (const Reading* result : node.host.find_all(metric::nhc_result)) {
    answered.insert(result->peer.view());
    const std::string_view verdict = before(result->text(), ":");
    const std::string text(after(result->text(), ": "));
    if (verdict == "pass") {
      out.pass(result->peer.str(), text);
    } else if (verdict == "warn") {
      out.warn(result->peer.str(), result->peer, Action::watch, text);
    } else {
      out.fail(result->peer.str(), result->peer, Action::drain, text);
    }
  }
  for (const Gap& gap : node.observed.gaps) {
    if (gap.check == check_id::host_nhc) answered.insert(gap.component);
  }
  for (const NhcCheck& line : node.profile.nhc_lines) {
    if (!answered.contains(line.place))
      out.skip(line.place, GapReason::unavailable, line.name + " was not run on the node");
  }
  for (const std::string& line : node.profile.unsupported) {
    out.skip(std::string(before(line, ":")), GapReason::unavailable,
             fmt("muster does not support{}", after(line, ":")));
  }
}

}  // namespace muster::health::rules
