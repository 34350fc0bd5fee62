// A run in Prometheus's text format. Alerts and dashboards rely on these names and labels: add to them, but
// change and remove none. docs/reports.md lists them.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <unordered_map>

#include "base/format.hpp"
#include "model/metrics.hpp"
#include "report/escape.hpp"
#include "report/numbering.hpp"
#include "report/report.hpp"

namespace muster {
namespace {

/// How a reading's unit becomes a base unit. Counts, flags and masks have none.
struct Unit {
  std::string_view of_reading;
  std::string_view suffix;
  double times = 1;
  double over = 1;
};

constexpr std::array units = std::to_array<Unit>({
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
  const auto* found = std::ranges::find(units, metric.unit, &Unit::of_reading);
  return found == units.end() ? Unit{} : *found;
}

std::string family_name(const Metric& metric) {
  std::string name = "muster_";
  for (const char c : metric.name) name += is_letter(c) || is_digit(c) ? to_lower(c) : '_';
  return fmt("{}{}{}", name, unit_of(metric).suffix, metric.kind == ReadingKind::counter ? "_total" : "");
}

/// Rises with severity from 0 for a pass, so that max() and "> 0" mean something.
double severity(Status status) { return static_cast<int>(status) - static_cast<int>(Status::pass); }

/// Each label starts with a comma. To Prometheus an empty label is no label, so those are left out.
std::string labels(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) {
  std::string text;
  for (const auto& [name, value] : pairs) {
    if (!value.empty()) text.append(",").append(name).append("=\"").append(label_text(value)).append("\"");
  }
  return text;
}

/// What becomes of samples with the same labels.
enum class Merge : uint8_t { latest, most, sum };

/// Samples by family, since the format wants each family in one piece and a run is ordered by node. A sample
/// holds its labels as two numbers, which keeps millions of them small.
class Exposition {
 public:
  struct Sample {
    /// Labels that say which node and part, and labels that say which of its figures.
    uint32_t subject;
    uint32_t detail;
    double value;
  };

  struct Family {
    std::string name;
    std::string help;
    bool counter = false;
    Merge merge = Merge::latest;
    std::vector<Sample> samples;

    void add(uint32_t subject, uint32_t detail, double value) { samples.push_back({subject, detail, value}); }
  };

  /// Null if the name is taken.
  Family* declare(const std::string& name, std::string help, Merge merge = Merge::latest,
                  bool counter = false) {
    if (names_.of(name) < families_.size()) return nullptr;
    return &families_.emplace_back(Family{name, std::move(help), counter, merge, {}});
  }
  uint32_t subject(const std::string& text) { return subjects_.of(text); }
  uint32_t detail(const std::string& text) { return details_.of(text); }

  void write(Output& out) {
    for (Family& family : families_) {
      if (family.samples.empty()) continue;
      out << "# HELP " << family.name << " " << family.help << "\n# TYPE " << family.name
          << (family.counter ? " counter\n" : " gauge\n");
      merge_duplicates(family);
      for (const Sample& sample : family.samples) write_sample(family, sample, out);
    }
  }

 private:
  static void merge_duplicates(Family& family) {
    const auto series = [](const Sample& sample) { return (uint64_t{sample.subject} << 32) | sample.detail; };
    std::vector<Sample>& samples = family.samples;
    // Most families come in strictly rising order, which rules duplicates out.
    if (std::ranges::adjacent_find(samples, std::greater_equal(), series) == samples.end()) return;
    std::unordered_map<uint64_t, size_t> places(samples.size());
    for (const Sample sample : samples) {
      const auto [place, fresh] = places.try_emplace(series(sample), places.size());
      Sample& kept = samples[place->second];
      if (fresh || family.merge == Merge::latest) {
        kept = sample;
      } else {
        kept.value =
            family.merge == Merge::sum ? kept.value + sample.value : std::max(kept.value, sample.value);
      }
    }
    samples.resize(places.size());
  }

  void write_sample(const Family& family, const Sample& sample, Output& out) const {
    std::string_view first = subjects_[sample.subject];
    std::string_view second = details_[sample.detail];
    if (first.empty()) std::swap(first, second);
    out << family.name;
    if (!first.empty()) out << "{" << first.substr(1) << second << "}";
    if (std::isinf(sample.value)) {
      out << (sample.value > 0 ? " +Inf\n" : " -Inf\n");
    } else {
      out << " " << sample.value << "\n";
    }
  }

  Numbering<std::string> names_;
  Numbering<std::string> subjects_;
  Numbering<std::string> details_;
  std::deque<Family> families_;
};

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
      add_part(all_.subject(own + labels({{"component", name}, {"id", part.id()}})), part);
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

  void add_part(uint32_t subject, const Part& part) {
    if (part.kind == PartKind::gpu) {
      gpu_info_.add(subject,
                    all_.detail(labels(
                        {{"model", part.text(metric::gpu_model)}, {"vbios", part.text(metric::gpu_vbios)}})),
                    1);
    }
    for (const Reading& reading : part.readings) {
      if (!std::holds_alternative<double>(reading.value)) continue;
      const auto& [family, unit] = target_of(*reading.metric);
      if (family == nullptr) continue;
      const bool unlimited = reading.number() < 0 && reading.is(metric::memlock);
      family->add(
          subject, detail_of(reading),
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

}  // namespace muster
