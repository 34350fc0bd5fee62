// A known-good run, written as a profile.

#include "health/report/profile_of_run.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "model/metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/json_writer.hpp"
#include "util/statistics.hpp"

namespace muster::health {
namespace {

/// A JSON string is a YAML one too.
void write_text_value(std::string_view lead, const std::string& text, Output& out) {
  out << lead;
  JsonWriter(out).value(text);
  out << "\n";
}

/// The least that any node has of each thing, by section and key.
class Least {
 public:
  void note(const char* section, const char* key, std::optional<double> value) {
    if (!value) return;
    const auto [known, fresh] = values_[section].try_emplace(key, std::floor(*value));
    known->second = std::min(known->second, std::floor(*value));
  }

  void write(Output& out) const {
    for (auto [section, keys] : values_) {
      std::erase_if(keys, [](const auto& entry) { return entry.second == 0; });
      if (!keys.empty()) out << section << ":\n";
      for (const auto& [key, value] : keys)
        out << fmt("  {}: {}\n", key, key == "ecc" ? "true" : figure(value));
    }
  }

 private:
  std::map<std::string, std::map<std::string, double>> values_;
};

void note_node(const Observations& node, Least& least) {
  const Part& host = node.host();
  least.note("host", "cpus", host.number(metric::cpus_online));
  least.note("host", "memory_gib", host.number(metric::memory_total));
  least.note("host", "nvme_drives", host.number(metric::nvme_drives));
  least.note("gpu", "count", node.all(PartKind::gpu).size());
  for (const Part* gpu : node.all(PartKind::gpu)) {
    least.note("gpu", "pcie_width", gpu->number(metric::pcie_width));
    least.note("gpu", "nvlinks", gpu->number(metric::nvlinks_up));
    least.note("gpu", "ecc", gpu->number(metric::ecc_enabled));
  }
  // The fabric is the fastest ports.
  std::map<double, double> ports_by_rate{{0, 0}};
  for (const Part* port : node.all(PartKind::rdma_port)) {
    if (port->text(metric::port_state) == "active")
      ++ports_by_rate[port->number(metric::port_rate).value_or(0)];
  }
  least.note("network", "rdma_rate_gbps", ports_by_rate.rbegin()->first);
  least.note("network", "rdma_ports", ports_by_rate.rbegin()->second);
}

}  // namespace

void write_profile_of(const Run& run, Output& out) {
  if (run.verdict() > Status::warn || run.injected || !run.of_live_nodes || !run.selection.everything()) {
    throw InputError(
        fmt("run {} is not a known-good run: a profile needs all checks of live nodes, with none failed or "
            "unknown",
            run.short_id()));
  }
  Least least;
  std::set<std::string> types;
  std::map<std::pair<std::string_view, std::string_view>, Series> speeds;
  for (const Node& node : run.nodes) {
    note_node(node.observed, least);
    const auto gpus = node.observed.all(PartKind::gpu);
    types.insert(gpus.empty() ? "no GPU"
                              : fmt("{} × {}", gpus.size(), printable(gpus[0]->text(metric::gpu_model))));
    for (const Part* gpu : gpus) {
      for (const Metric* speed : metric::speeds) {
        for (const Reading* reading : gpu->find_all(*speed))
          speeds[{speed->name, reading->method.view()}].push_back(reading->number());
      }
    }
  }
  if (types.size() != 1)
    throw InputError(fmt("the nodes of this run differ ({}); check one type, with --hosts",
                         join_some({types.begin(), types.end()}, 4)));

  const std::string source = fmt("muster run {} of {}", run.id, count_of(run.nodes.size(), "node"));
  write_text_value("description: ", *types.begin(), out);
  write_text_value("source: ", source, out);
  least.write(out);
  if (!speeds.empty()) out << "expect:\n";
  for (const auto& [key, values] : speeds) {
    out << "  - reading: " << key.first << "\n";
    write_text_value("    method: ", std::string(key.second), out);
    out << "    typical: " << figure(median(values)) << "\n";
    write_text_value("    source: ", source, out);
  }
}

}  // namespace muster::health
