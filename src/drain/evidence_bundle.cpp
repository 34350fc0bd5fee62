// The evidence for a vendor, and Azure's Guest Health Report.

#include <sys/stat.h>

#include <array>
#include <random>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "drain/drain.hpp"
#include "model/metrics.hpp"
#include "report/json_writer.hpp"
#include "report/report.hpp"

namespace muster {
namespace {

struct Category {
  std::string_view check;
  /// Empty for any.
  std::string_view cause;
  std::string_view name;
};

/// Azure's impact categories, under Resource.Hpc.Unhealthy. Each of them takes the host out of service.
constexpr std::array categories = std::to_array<Category>({
    {"kernel.xid", "xid-79", "XID79FallenOffBus"},
    {"kernel.xid", "xid-48", "XID48DoubleBitECC"},
    {"kernel.xid", "xid-95", "XID95UncontainedECCError"},
    {"kernel.xid", "", "GpuXIDError"},
    {"kernel.sxid", "", "NvLink"},
    {"kernel.nvidia", "", "HpcMissingGpu"},
    {"kernel.amdgpu", "reset-failed", "AmdGpuResetFailed"},
    {"kernel.flaps", "", "IBPortFlapping"},
    {"gpu.count", "", "HpcMissingGpu"},
    {"gpu.recovery", "inforom", "HpcInforomCorruption"},
    {"gpu.remap", "failed", "HpcRowRemapFailure"},
    {"gpu.remap", "retired", "ECCPageRetirementTableFull"},
    {"gpu.ecc", "", "DBEOverLimit"},
    {"gpu.temperature", "", "HpcDcgmiThermalReport"},
    {"gpu.throttle", "", "HpcDcgmiThermalReport"},
    {"gpu.burn", "overheated", "HpcDcgmiThermalReport"},
    {"gpu.bandwidth", "", "GPUMemoryBWFailure"},
    {"nvlink.links", "", "NvLink"},
    {"nvlink.bandwidth", "", "NvLink"},
    {"ib.ports", "missing", "MissingIB"},
    {"ib.ports", "slow", "IBPerformance"},
    {"ib.ports", "", "IBPortDown"},
    {"ib.errors", "", "IBPortFlapping"},
});

std::string category_of(const Finding& finding) {
  if (finding.check.view() == "gpu.remap" && finding.cause.view() == "pending") return "Resource.Hpc.Reset";
  const auto* const found = std::ranges::find_if(categories, [&](const Category& c) {
    return c.check == finding.check.view() && (c.cause.empty() || c.cause == finding.cause.view());
  });
  return fmt("Resource.Hpc.Unhealthy.{}", found != categories.end() ? found->name : "HpcGenericFailure");
}

/// The same for the same run and node, so that sending again makes no second report.
std::string report_id(const Run& run, const Node& node) {
  std::mt19937_64 bits(std::hash<std::string>()(run.id + node.name));
  const uint64_t high = bits();
  const uint64_t low = bits();
  return fmt("{:08x}-{:04x}-4{:03x}-8{:03x}-{:012x}", high >> 32, high >> 16 & 0xFFFF, high & 0xFFF,
             low >> 52, low & 0xFFFFFFFFFFFF);
}

void write_health_report(const Run& run, const Node& node, const Finding& failure, Output& out) {
  const Part& host = node.observed.host();
  JsonWriter json(out);
  const auto details = [&] {
    json.field("PhysicalHostName", host.text(metric::physical_host));
    json.optional_field("VmUniqueId", host.text(metric::azure_vm_id));
    for (const Part* gpu : node.observed.all(PartKind::gpu)) {
      if (gpu->name() != failure.component) continue;
      json.field("Manufacturer", gpu->text(metric::gpu_vendor) == "amd" ? "AMD" : "Nvidia");
      json.optional_field("SerialNumber", gpu->text(metric::gpu_serial));
      json.optional_field("ModelNumber", gpu->text(metric::gpu_model));
      json.field("Location", gpu->key);
    }
  };
  json.object([&] {
    json.key("properties").object([&] {
      json.field("startDateTime", iso_time(run.started));
      json.field("reportedTimeUtc", iso_time(wall_seconds()));
      json.field("impactCategory", category_of(failure));
      json.field("impactDescription",
                 fmt("{} {}: {}", failure.check.view(), failure.component, failure.message));
      json.field("impactedResourceId", host.text(metric::azure_resource));
      json.key("additionalProperties").object(details);
    });
  });
}

void write_file(const Path& path, const std::function<void(Output&)>& write) {
  FileWriter file(path.str());
  Output out([&](std::string_view text) { file.write(text); });
  write(out);
  out.flush();
  file.commit();
}

void write_evidence(const Run& run, const Node& node, const Path& folder) {
  const Run alone{run.id,        run.started, run.seconds, run.command, run.via, true, run.level,
                  run.selection, run.strict,  false,       false,       {node},  {}};
  write_file(folder / "run.json", [&](Output& out) { write_json(alone, out); });
  write_file(folder / "summary.txt", [&](Output& out) {
    out << fmt("Run {} of {}\n", run.id, iso_time(run.started));
    for (const Metric* fact : {&metric::physical_host, &metric::azure_resource, &metric::vm_size,
                               &metric::kernel_release, &metric::driver_version}) {
      if (const std::string_view text = node.observed.host().text(*fact); !text.empty())
        out << fmt("{}: {}\n", fact->name, printable(text));
    }
    for (const Part* gpu : node.observed.all(PartKind::gpu)) {
      out << printable(fmt("{}: {} at {}, serial {}, {}", gpu->name(), gpu->text(metric::gpu_model), gpu->key,
                           gpu->text(metric::gpu_serial), gpu->id()))
          << "\n";
    }
    for (const Event& event : node.observed.events)
      out << fmt("logged {}: {}\n", count_of(event.count, "time"), event.line);
    out << "\n";
    write_text(alone, {}, out);
  });
}

}  // namespace

Outcome report_nodes(const Run& run, const std::string& folder, const Acting& acting) {
  refuse_unless_real(run);
  Outcome outcome;
  for (const Node& node : run.nodes) {
    const Finding* failure = worst_failure(node);
    if (failure == nullptr) continue;
    std::string name = printable(node.name, 200);
    std::ranges::replace(name, '/', '_');
    const Path own = Path(folder) / fmt("{}-{}", name, run.id);
    for (const std::string& path : {folder, own.str()}) mkdir(path.c_str(), 0777);
    write_evidence(run, node, own);
    outcome.notes.push_back(fmt("The evidence for {} is in {}", name, own.str()));

    // The node's own word goes into the address, so it must be a subscription's id and nothing more.
    const Part& host = node.observed.host();
    const std::string_view subscription =
        before(after(host.text(metric::azure_resource), "/subscriptions/"), "/");
    if (subscription.size() != 36 ||
        !std::ranges::all_of(subscription, [](char c) { return is_hex(c) || c == '-'; }))
      continue;
    const bool ours_to_fix = failure->action == Action::configure ||
                             failure->check.view() == "storage.mounts" ||
                             failure->check.view() == "host.site";
    if (ours_to_fix || host.text(metric::physical_host).empty()) {
      outcome.notes.push_back(fmt(
          "{} is not reported to Azure: {}", name,
          ours_to_fix ? "its fault is not the hardware's" : "its physical host's name could not be read"));
      outcome.refused = outcome.refused || !ours_to_fix;
      continue;
    }
    const Path body = own / "guest-health-report.json";
    write_file(body, [&](Output& out) { write_health_report(run, node, *failure, out); });
    const std::string address =
        fmt("/subscriptions/{}/providers/Microsoft.Impact/workloadImpacts/{}?api-version=2023-02-01-preview",
            subscription, report_id(run, node));
    outcome.plan.push_back(
        {"report",
         node.name,
         fmt("{} on host {}; Azure may take the host away", category_of(*failure),
             host.text(metric::physical_host)),
         {{"az", "rest", "--method", "put", "--url", address, "--body", "@" + body.str()}}});
  }
  carry_out(run, outcome, acting);
  return outcome;
}

}  // namespace muster
