// Requests to a probe, in the encoding of records.hpp.

#include <algorithm>
#include <limits>

#include "model/records.hpp"

namespace muster::inline model {
namespace {

/// These name each field once, for both writing and reading.
template <typename Visit>
void each_field(CheckRequest& request, Visit visit) {
  visit("only", request.selection.only);
  visit("skip", request.selection.skip);
  visit("root", request.root);
  visit("timeout", request.timeout);
  visit("stress", request.stress);
  visit("force", request.force);
  visit("burn", request.burn_duration);
  visit("max-temperature", request.max_temperature);
  visit("inject-sm", request.injection.sm);
  visit("inject-unit", request.injection.unit);
  visit("inject-one-in", request.injection.one_in);
  visit("seed", request.seed);
  visit("inject-memory", request.injection.memory);
  visit("all-reduce", request.all_reduce);
  visit("loopback", request.loopback_ports);
  visit("slow-sources", request.slow_sources);
  visit("wait", request.wait);
  visit("survey", request.survey);
  visit("in-background", request.in_background);
  visit("modules", request.modules);
  visit("services", request.services);
  visit("mounts", request.named_mounts);
  visit("writable", request.writable_mounts);
  visit("journal-step", request.journal_step);
  visit("journal", request.journal);
  visit("nodes", request.traffic.nodes);
  if (request.traffic.nodes == 0) return;
  visit("traffic-carrier", request.traffic.carrier);
  visit("traffic-position", request.traffic.position);
  visit("traffic-secret", request.traffic.secret);
  visit("traffic-timeout", request.traffic.timeout);
  visit("traffic-seconds", request.traffic.duration);
  visit("traffic-ports", request.traffic.ports);
  visit("traffic-collectives", request.traffic.collectives);
  visit("traffic-ranks", request.traffic.ranks);
  visit("traffic-first-rank", request.traffic.first_rank);
  visit("traffic-min-bytes", request.traffic.min_bytes);
  visit("traffic-max-bytes", request.traffic.max_bytes);
  visit("traffic-factor", request.traffic.factor);
  visit("traffic-iterations", request.traffic.iterations);
  visit("traffic-warmup", request.traffic.warmup);
  visit("traffic-library", request.traffic.library);
  visit("traffic-defaults", request.traffic.defaults);
  visit("traffic-settings", request.traffic.settings);
}

template <typename Visit>
void each_field(StorageTask& task, Visit visit) {
  visit("step", task.step);
  visit("scratch", task.scratch);
  visit("jobs", task.jobs);
  visit("name", task.name);
  visit("timeout", task.timeout);
}

template <typename Visit>
void each_field(RemoteCommand& command, Visit visit) {
  visit("timeout", command.timeout);
  visit("survey", command.survey);
  visit("root", command.root);
  visit("folder", command.folder);
  visit("teardown", command.teardown);
  visit("files", command.files);
  visit("script", command.script);
  visit("in-folder", command.in_folder);
}

template <typename Visit>
void each_field(RankRequest& request, Visit visit) {
  visit("slurm-job", request.slurm_job);
  visit("jobs", request.jobs);
  visit("duration", request.duration);
  visit("root", request.root);
  visit("logs", request.read_logs);
  visit("dumps", request.read_dumps);
  visit("dumps-from", request.dumps_from);
  visit("dumps-until", request.dumps_until);
  visit("shared-folders", request.reads_shared_folders);
  visit("ask-for-dumps", request.ask_for_dumps);
  visit("ask-ras", request.ask_ras);
  visit("was-asked", request.was_asked);
  visit("py-spy-names", request.py_spy_names);
  visit("py-spy", request.py_spy);
}

/// A request starts with a record whose tag says which alternative of ProbeRequest it is.
constexpr std::array<std::string_view, std::variant_size_v<ProbeRequest>> kind_tags{"check", "storage",
                                                                                    "command", "ranks"};

template <typename T>
void write_field(RecordWriter& out, std::string_view tag, const T& value) {
  if constexpr (std::is_enum_v<T>) {
    out.record(tag, name_of(value));
  } else if constexpr (std::is_arithmetic_v<T>) {
    out.record(tag, static_cast<double>(value));
  } else if constexpr (std::is_same_v<T, Seconds>) {
    out.record(tag, value.count());
  } else if constexpr (std::is_same_v<T, std::optional<Seconds>>) {
    if (value) out.record(tag, value->count());
  } else {
    out.record(tag, value);
  }
}

template <typename T>
void read_field(RecordReader& in, T& value) {
  if constexpr (std::is_enum_v<T>) {
    value = in.enumerated<T>();
  } else if constexpr (std::is_same_v<T, bool> || std::is_floating_point_v<T>) {
    value = static_cast<T>(in.number());
  } else if constexpr (std::is_integral_v<T>) {
    // The largest value of a 64-bit type cannot be held in a double.
    constexpr double most = std::min(static_cast<double>(std::numeric_limits<T>::max()), 0x1p62);
    value = static_cast<T>(std::clamp(in.number(), std::is_signed_v<T> ? -most : 0, most));
  } else if constexpr (std::is_assignable_v<T&, Seconds>) {
    value = Seconds(in.number());
  } else if constexpr (std::is_same_v<T, Strings>) {
    value = in.list();
  } else {
    value = in.text();
  }
}

void write_lists(const CheckRequest& request, RecordWriter& out) {
  for (const GpuChoice& gpu : request.gpus)
    out.record("gpu", gpu.key, gpu.label, gpu.vendor, gpu.model, gpu.port);
  for (const SiteCheck& check : request.site_checks)
    out.record("site", check.name, check.command, check.timeout.count(), check.only_warns ? 1 : 0);
  for (const NhcCheck& check : request.nhc_lines) {
    out.record("nhc", check.place, check.name, check.timeout.count(), check.only_warns ? 1 : 0,
               check.side_effects, check.operands);
    out.record("nhc-options", check.options);
    out.record("nhc-variables", check.variables);
  }
}

void read_list_item(std::string_view tag, RecordReader& in, CheckRequest& request) {
  if (tag == "site")
    request.site_checks.push_back({in.text(), in.text(), Seconds(in.number()), in.number() != 0});
  if (tag == "gpu") {
    request.gpus.push_back(
        {.key = in.text(), .label = in.text(), .vendor = in.text(), .model = in.text(), .port = in.text()});
  }
  if (tag == "nhc") {
    request.nhc_lines.push_back({.place = in.text(),
                                 .name = in.text(),
                                 .timeout = Seconds(in.number()),
                                 .only_warns = in.number() != 0,
                                 .side_effects = in.text(),
                                 .operands = in.list()});
  }
  if (request.nhc_lines.empty()) return;
  if (tag == "nhc-options") request.nhc_lines.back().options = in.list();
  if (tag == "nhc-variables") request.nhc_lines.back().variables = in.list();
}

}  // namespace

std::string encode_request(const ProbeRequest& request) {
  RecordWriter out;
  out.record(kind_tags[request.index()]);
  const auto write = [&](std::string_view tag, const auto& value) { write_field(out, tag, value); };
  std::visit([&](auto copy) { each_field(copy, write); }, request);
  if (const auto* check = std::get_if<CheckRequest>(&request)) write_lists(*check, out);
  return out.take();
}

std::optional<ProbeRequest> decode_request(std::string_view message) {
  RecordReader in(message);
  const auto* const kind = std::ranges::find(kind_tags, in.next().value_or(""));
  if (kind == kind_tags.end()) return std::nullopt;
  ProbeRequest request = std::array<ProbeRequest, kind_tags.size()>{
      CheckRequest(), StorageTask(), RemoteCommand(), RankRequest()}[kind - kind_tags.begin()];
  while (const auto found = in.next()) {
    const auto read = [&](std::string_view tag, auto& value) {
      if (tag == found) read_field(in, value);
    };
    std::visit([&](auto& own) { each_field(own, read); }, request);
    if (auto* check = std::get_if<CheckRequest>(&request)) read_list_item(*found, in, *check);
  }
  if (in.damaged()) return std::nullopt;
  return request;
}

}  // namespace muster::inline model
