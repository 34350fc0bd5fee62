// What only other tools' output says of GPUs: nvidia-smi's ERR! and its matrix, gpu-burn and nvbandwidth.

#include <algorithm>

#include "health/rules/rule.hpp"
#include "health/rules/speed.hpp"
#include "model/tool_metrics.hpp"
#include "util/statistics.hpp"

namespace muster::health::rules {

// NOLINTBEGIN(readability-redundant-declaration): the rules of other files have no header.
Rule bandwidth;
Rule peer_bandwidth;
// NOLINTEND(readability-redundant-declaration)

namespace {

/// A quarter of PCIe 3.0 x16. No GPU for training has so slow a link by design; this is muster's own choice.
constexpr double slowest_host_copy = 4;
/// Over PCIe a path across sockets may have half the speed of one within a switch, but not a quarter.
constexpr double odd_path_share = 0.25;
/// A V100 has six links for seven partners, so a subset of its board may have any shape.
constexpr double most_links_in_a_cube_mesh = 2;

bool is_of_nvbandwidth(const Reading* reading) {
  return reading != nullptr && reading->method.view().starts_with(nvbandwidth_method);
}

bool is_board_with_links(const Subject& node) { return node.profile.nvlinks && node.profile.rated.links_gbs; }

void judge_gpu_burn(const Subject& node, const Part& gpu, Verdicts& out) {
  const std::string_view verdict = gpu.text(metric::gpu_burn_verdict);
  if (verdict == "faulty") {
    const double wrong = gpu.number(metric::gpu_burn_wrong).value_or(0);
    out.fail(
        gpu, "corruption", Action::drain,
        wrong > 0 ? fmt("gpu-burn found {}", count_of(wrong, "wrong value")) : "gpu-burn calls it faulty");
  }
  if (verdict != "ok") return;
  const auto rate = gpu.number(metric::gpu_burn_rate);
  const Part* fastest = &gpu;
  for (const Part* other : node.observed.all(PartKind::gpu)) {
    const bool is_alike =
        !gpu.text(metric::gpu_model).empty() && other->text(metric::gpu_model) == gpu.text(metric::gpu_model);
    if (is_alike && other->number(metric::gpu_burn_rate) > fastest->number(metric::gpu_burn_rate))
      fastest = other;
  }
  const std::string seen = rate ? fmt(" at {} TFLOP/s", figure(*rate)) : "";
  const Comparison found = rate ? compare(*rate, fastest->number(metric::gpu_burn_rate).value_or(*rate),
                                          against_one_figure, fastest->name())
                                : Comparison();
  if (found.status == Status::pass) {
    out.pass(gpu, "gpu-burn found no wrong value" + seen);
  } else {
    out.add(found.status, gpu, slow_cause, action_for_slowness(found.status),
            fmt("gpu-burn ran{}, {}", seen, found.text));
  }
}

/// The floors of Azure's profiles were set with nvbandwidth's one-way copies by the copy engines.
Profile with_floors_for_nvbandwidth(const Subject& node) {
  Profile profile = node.profile;
  for (Expectation& expected : profile.expectations) {
    if (!expected.floor || !expected.method.starts_with("copy-engine/") || node.gpus.empty()) continue;
    for (const Reading& reading : node.gpus[0]->readings) {
      const std::string_view method = reading.method.view();
      if (reading.metric->name == expected.reading && is_of_nvbandwidth(&reading) &&
          method.ends_with("_ce") && !contains(method, "bidirectional"))
        expected.method = method;
    }
  }
  return profile;
}

bool was_measured_by_nvbandwidth(const Subject& node, const Metric& metric) {
  return std::ranges::any_of(node.gpus,
                             [&](const Part* gpu) { return is_of_nvbandwidth(gpu->find(metric)); });
}

/// nvbandwidth prints N/A for two GPUs that cannot reach each other.
void find_missing_paths(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.gpus) {
    const size_t paths = gpu->find_all(metric::peer_bandwidth).size();
    if (paths + 1 >= node.gpus.size()) continue;
    out.add(Status::unknown, gpu, "untested", Action::retest,
            fmt("only {} of the {} other GPUs could copy to it, though their board joins them all", paths,
                node.gpus.size() - 1));
  }
}

void find_odd_paths(const Subject& node, Verdicts& out) {
  Series rates;
  for (const Part* gpu : node.gpus) {
    for (const Reading* path : gpu->find_all(metric::peer_bandwidth)) rates.push_back(path->number());
  }
  const double usual = median(rates);
  for (const Part* gpu : node.gpus) {
    for (const Reading* path : gpu->find_all(metric::peer_bandwidth)) {
      // What is faster than PCIe 5.0 x16 crosses a bridge, which the other paths lack.
      constexpr double fastest_pcie = 64;
      if (path->number() >= odd_path_share * std::min(usual, fastest_pcie)) continue;
      out.warn(gpu, slow_cause, Action::watch,
               fmt("copies from {} at {} GB/s, where the usual path has {}", path->peer.view(),
                   figure(path->number()), figure(usual)));
    }
  }
}

/// A GPU's row of the matrix.
struct LinkRow {
  const Part* gpu = nullptr;
  double most = 0;
  double total = 0;
  double partners = 0;
};

std::vector<LinkRow> link_rows(const Subject& node) {
  std::vector<LinkRow> rows;
  for (const Part* gpu : node.gpus) {
    // MIG switches NVLink off.
    if (gpu->find(metric::nvlinks_to_peer) == nullptr || gpu->flag(metric::mig_enabled)) continue;
    LinkRow& row = rows.emplace_back(LinkRow{gpu});
    for (const Reading* links : gpu->find_all(metric::nvlinks_to_peer)) {
      row.most = std::max(row.most, links->number());
      row.total += links->number();
      row.partners += links->number() > 0 ? 1 : 0;
    }
  }
  return rows;
}

/// A card may simply have no bridge, but not where all the others of a board are joined to each other.
Status status_of_unlinked_gpu(const std::vector<LinkRow>& rows) {
  const auto linked =
      static_cast<double>(std::ranges::count_if(rows, [](const LinkRow& row) { return row.most > 0; }));
  const bool all_joined = std::ranges::all_of(
      rows, [&](const LinkRow& row) { return row.most == 0 || row.partners == linked - 1; });
  const bool is_whole_board = rows.size() % 4 == 0 && linked > static_cast<double>(rows.size()) / 2;
  return all_joined && is_whole_board ? Status::fail : Status::warn;
}

}  // namespace

void tool_results(const Subject& node, Verdicts& out) {
  for (const Reading* fault : node.host.find_all(metric::tool_fault))
    out.fail({}, "fault", Action::drain,
             fmt("{} stopped with an error: {}", fault->peer.view(), fault->text()));
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    if (const std::string_view fields = gpu->text(metric::smi_errors); !fields.empty()) {
      out.fail(gpu, "unreadable", Action::reset,
               fmt("nvidia-smi shows ERR! for the {} of {}; the kernel log may say why", fields, gpu->key));
    }
    judge_gpu_burn(node, *gpu, out);
    for (const Metric* copy : {&metric::host_to_device, &metric::device_to_host}) {
      const Reading* rate = gpu->find(*copy);
      if (!is_of_nvbandwidth(rate) || rate->number() >= slowest_host_copy) continue;
      out.warn(gpu, slow_cause, Action::watch,
               fmt("nvbandwidth copies {} the host at only {} GB/s; look at its PCIe link",
                   copy == &metric::host_to_device ? "from" : "to", figure(rate->number())));
    }
  }
}

void host_copies(const Subject& node, Verdicts& out) {
  if (!was_measured_by_nvbandwidth(node, metric::host_to_device) &&
      !was_measured_by_nvbandwidth(node, metric::device_to_host))
    return bandwidth(node, out);
  const Node same{.observed = node.observed};
  bandwidth(Subject(same, with_floors_for_nvbandwidth(node), node.peers), out);
}

void peer_copies(const Subject& node, Verdicts& out) {
  if (!was_measured_by_nvbandwidth(node, metric::peer_bandwidth)) return peer_bandwidth(node, out);
  // nvbandwidth does not say which links are up, so the GPUs are held to those that their board has.
  Node assumed{.observed = node.observed};
  for (Part& gpu : assumed.observed.parts) {
    if (gpu.kind == PartKind::gpu && is_board_with_links(node) && !gpu.number(metric::nvlinks_up))
      gpu.add(metric::nvlinks_up, node.profile.nvlinks);
  }
  peer_bandwidth(Subject(assumed, with_floors_for_nvbandwidth(node), node.peers), out);
  if (is_board_with_links(node)) {
    find_missing_paths(node, out);
  } else {
    find_odd_paths(node, out);
  }
}

void link_matrix(const Subject& node, Verdicts& out) {
  const std::vector<LinkRow> rows = link_rows(node);
  if (rows.empty()) return;
  // More than four GPUs of such a board are joined by switches, through which each reaches each by all its
  // links.
  const bool is_switched = is_board_with_links(node) && rows.size() > 4;
  const double most = std::max(std::ranges::max(rows, {}, &LinkRow::most).most,
                               is_switched ? node.profile.nvlinks.value_or(0) : 0);
  if (most == 0) return;
  out.covered();
  const bool may_be_uneven = most <= most_links_in_a_cube_mesh && rows.size() != 8;
  const bool some_are_short = std::ranges::any_of(rows, [&](const LinkRow& row) { return row.most < most; });
  const double total = std::ranges::max(rows, {}, &LinkRow::total).total;
  for (const LinkRow& row : rows) {
    if (row.most == 0) {
      out.add(is_switched ? Status::fail : status_of_unlinked_gpu(rows), row.gpu, "down", Action::reset,
              fmt("no NVLink joins it to another GPU, where {} are expected", most));
    } else if (!may_be_uneven && row.most < most) {
      out.fail(row.gpu, "down", row.partners == 1 ? Action::drain : Action::reset,
               fmt("it reaches other GPUs over {} of {} NVLinks{}", row.most, most,
                   row.partners == 1 ? "; reseat its bridge" : ""));
    } else if (!may_be_uneven && !some_are_short && row.total < total) {
      // Its shortfall may be that of the GPU at the other end, which then has the same.
      out.fail(row.gpu, "down", Action::reset,
               fmt("its paths to other GPUs have {} NVLinks in all, where others have {}", row.total, total));
    }
  }
}

}  // namespace muster::health::rules
