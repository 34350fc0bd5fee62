// A run in Prometheus's text format. Alerts and dashboards rely on these names and labels: add to them, but
// change and remove none. docs/reference/reports.md lists them.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <unordered_map>

#include "health/report/exposition.hpp"
#include "health/report/report.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

/// How a reading's unit becomes a base unit. Counts, flags and masks have none.
struct Unit {
  std::string_view of_reading;
  std::string_view suffix;
  double times = 1;
  double over = 1;
};

constexpr std::array metric_units = std::to_array<Unit>({
    {"bytes", "_bytes"},
    {"MiB", "_bytes", 1 << 20},
    {"GiB", "_bytes", 1 << 30},
    {"GB/s", "_bytes_per_second", 1e9},
    {"Gb/s", "_bytes_per_second", 1e9, 8},
    {"GT/s", "_transfers_per_second", 1e9},
    {"TFLOP/s", "_flops", 1e12},
    {"MHz", "_hertz", 1e6},
    {"s", "_seconds"},
    {"ms", "_seconds", 1, 1e3},
    {"us", "_seconds", 1, 1e6},
    {"C", "_celsius"},
    {"W", "_watts"},
    {"%", "_ratio", 1, 100},
});

Unit unit_of(const Metric& metric) {
  const auto* found = std::ranges::find(metric_units, metric.unit, &Unit::of_reading);
  return found == metric_units.end() ? Unit{} : *found;
}

std::string family_name(const Metric& metric) {
  std::string name = "muster_";
  for (const char c : metric.name) name += is_plain(c) ? to_lower(c) : '_';
  return fmt("{}{}{}", name, unit_of(metric).suffix, metric.kind == ReadingKind::counter ? "_total" : "");
}

/// Rises with severity from 0 for a pass, so that max() and "> 0" mean something.
double severity(Status status) { return static_cast<int>(status) - static_cast<int>(Status::pass); }

std::string workload_labels(const Part& gpu) {
  return labels({{"slurm_job", gpu.text(metric::gpu_slurm_job)},
                 {"namespace", gpu.text(metric::gpu_pod_namespace)},
                 {"pod", gpu.text(metric::gpu_pod)}});
}

class Collector {
 public:
  explicit Collector(Exposition& all) : all_(all) {}

  void add_run(const Run& run) {
    const uint32_t whole = all_.subject("");
    const auto add = [&](const std::string& name, std::string help, double value,
                         const std::string& detail = "") {
      all_.declare(name, std::move(help))->add(whole, all_.detail(detail), value);
    };
    const std::string_view level = run.of_live_nodes ? name_of(run.level) : "";
    add("muster_run_info", "What was run.", 1,
        labels({{"command", run.command}, {"level", level}, {"version", MUSTER_VERSION}}));
    add("muster_run_verdict", "The run's verdict: 0 pass, 1 warn, 2 unknown, 3 fail.",
        severity(run.verdict()));
    add("muster_run_timestamp_seconds", "When the run started.", run.started);
    add("muster_run_duration_seconds", "How long the run took.", std::round(run.seconds * 1000) / 1000);
    add("muster_run_injected", "1 if errors were injected on purpose.", run.injected ? 1 : 0);
    add_findings(whole, run.findings);
  }

  void add_node(const Node& node) {
    const std::string own = labels({{"node", node.name}});
    const uint32_t subject = all_.subject(own);
    const Part& host = node.observed.host();
    verdicts_.add(subject, no_detail_, severity(node.verdict()));
    node_info_.add(subject,
                   all_.detail(labels({{"profile", node.profile},
                                       {"kernel", host.text(metric::kernel_release)},
                                       {"driver", host.text(metric::driver_version)}})),
                   1);
    add_findings(subject, node.findings);
    for (const Event& event : node.observed.events) {
      if (event.boots_ago != 0) continue;
      const std::string code = event.code == 0 ? "" : std::to_string(event.code);
      events_.add(
          subject,
          all_.detail(labels({{"event", event.name.view()}, {"code", code}, {"subject", event.subject}})),
          event.count);
    }
    for (const Part& part : node.observed.parts) {
      const std::string_view name = part.kind == PartKind::host ? "host" : std::string_view(part.name());
      add_part(own + labels({{"component", name}, {"id", part.id()}}), part);
    }
  }

 private:
  using Family = Exposition::Family;

  /// Where a metric's readings go. The family is null for one whose name another has taken.
  struct Target {
    Family* family = nullptr;
    Unit unit;
  };

  void add_findings(uint32_t subject, const std::vector<Finding>& findings) {
    for (const Finding& finding : findings) {
      statuses_.add(subject, all_.detail(labels({{"check", finding.check.view()}})),
                    severity(finding.status));
      if (finding.status <= Status::pass) continue;
      findings_.add(subject,
                    all_.detail(labels({{"check", finding.check.view()},
                                        {"component", finding.component},
                                        {"id", finding.component_id},
                                        {"status", name_of(finding.status)},
                                        {"cause", finding.cause.view()},
                                        {"action", name_of(finding.action)}})),
                    1);
    }
  }

  void describe_gpu(uint32_t subject, const Part& gpu) {
    gpu_info_.add(subject,
                  all_.detail(labels({{"model", gpu.text(metric::gpu_model)},
                                      {"vbios", gpu.text(metric::gpu_vbios)},
                                      {"vendor", gpu.text(metric::gpu_vendor)}})),
                  1);
  }

  void describe_port(uint32_t subject, const Part& port) {
    const std::string_view state = port.text(metric::port_state);
    if (!state.empty()) ports_up_.add(subject, no_detail_, state == "active" ? 1 : 0);
    port_info_.add(subject,
                   all_.detail(labels({{"link_layer", port.text(metric::port_layer)},
                                       {"model", port.text(metric::port_model)},
                                       {"firmware", port.text(metric::port_firmware)}})),
                   1);
  }

  void add_part(const std::string& own, const Part& part) {
    // A counter must stay one series from job to job, or a rise at the change would be lost.
    const uint32_t lasting = all_.subject(own);
    const std::string work = part.kind == PartKind::gpu ? workload_labels(part) : "";
    const uint32_t subject = work.empty() ? lasting : all_.subject(own + work);
    if (part.kind == PartKind::gpu) describe_gpu(subject, part);
    if (part.kind == PartKind::rdma_port) describe_port(subject, part);
    for (const Reading& reading : part.readings) {
      if (!std::holds_alternative<double>(reading.value)) continue;
      const auto& [family, unit] = target_of(*reading.metric);
      if (family == nullptr) continue;
      const bool unlimited = reading.number() < 0 && reading.is(metric::memlock);
      family->add(
          family->counter ? lasting : subject, detail_of(reading),
          unlimited ? std::numeric_limits<double>::infinity() : reading.number() * unit.times / unit.over);
    }
  }

  const Target& target_of(const Metric& metric) {
    // One metric may have several addresses: in metrics.hpp, and as read from a file or the wire.
    const Target*& known = by_address_[&metric];
    if (known != nullptr) return *known;
    const auto [entry, fresh] = targets_.try_emplace({metric.name, metric.unit, metric.kind});
    if (fresh) {
      const Unit unit = unit_of(metric);
      std::string help = "The reading " + printable(metric.name);
      if (!metric.unit.empty())
        help += fmt(", {} {}", unit.suffix.empty() ? "in" : "from", printable(metric.unit));
      std::erase(help, '\\');
      entry->second = {
          all_.declare(family_name(metric), help + ".", Merge::latest, metric.kind == ReadingKind::counter),
          unit};
    }
    known = &entry->second;
    return *known;
  }

  uint32_t detail_of(const Reading& reading) {
    if (reading.method.empty() && reading.peer.empty()) return no_detail_;
    const auto [entry, fresh] = reading_details_.try_emplace({reading.method.view(), reading.peer.view()});
    if (fresh)
      entry->second = all_.detail(labels({{"method", reading.method.view()}, {"peer", reading.peer.view()}}));
    return entry->second;
  }

  Exposition& all_;
  uint32_t no_detail_ = all_.detail("");
  // Two files may describe one node, so even a node's verdict can come twice.
  Family& verdicts_ = *all_.declare("muster_node_verdict",
                                    "The node's verdict: 0 pass, 1 warn, 2 unknown, 3 fail.", Merge::most);
  Family& statuses_ =
      *all_.declare("muster_check_status",
                    "The check's worst finding: -1 skip, 0 pass, 1 warn, 2 unknown, 3 fail.", Merge::most);
  Family& findings_ = *all_.declare("muster_findings", "How many findings need attention.", Merge::sum);
  Family& events_ =
      *all_.declare("muster_kernel_events", "Kernel log lines of one kind in this boot.", Merge::sum);
  Family& node_info_ = *all_.declare("muster_node_info", "The node's profile and versions.");
  Family& gpu_info_ = *all_.declare("muster_gpu_info", "The GPU's model and firmware.");
  Family& port_info_ = *all_.declare("muster_ib_info", "The port's link layer, model and firmware.");
  Family& ports_up_ = *all_.declare("muster_ib_up", "1 if the port is active.");
  std::map<std::tuple<std::string_view, std::string_view, ReadingKind>, Target> targets_;
  std::unordered_map<const Metric*, const Target*> by_address_;
  std::map<std::pair<std::string_view, std::string_view>, uint32_t> reading_details_;
};

}  // namespace

void write_prometheus(const Run& run, Output& out) {
  Exposition exposition;
  Collector collector(exposition);
  collector.add_run(run);
  for (const Node& node : run.nodes) collector.add_node(node);
  exposition.write(out);
}

}  // namespace muster::health
