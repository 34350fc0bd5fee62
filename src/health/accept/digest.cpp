#include "health/accept/digest.hpp"

#include <algorithm>
#include <ranges>

#include "health/accept/criteria.hpp"
#include "health/accept/order.hpp"
#include "health/rules/network/cabling.hpp"
#include "health/rules/peers.hpp"
#include "model/metrics.hpp"
#include "model/storage.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/statistics.hpp"

namespace muster::health::acceptance {
namespace {

bool is_listed(const Finding& finding) {
  return finding.status > Status::pass || finding.cause.view() == waived_cause;
}

bool fails_a_link(const Finding& finding) {
  return finding.status == Status::fail && !finding.component.empty() &&
         (finding.check.view() == check_id::ib_ports || finding.check.view() == link_check);
}

/// The passive checks run in three stages. A finding that differs only in its figures is the same one.
void add_listed(const Seen& seen, Stage stage, std::vector<Listed>& list) {
  const auto is_the_same = [&](const Listed& known) {
    const Finding& one = known.finding;
    const Finding& other = seen.finding;
    return one.check == other.check && one.component == other.component && one.cause == other.cause &&
           one.status == other.status && !contains(known.stages, name_of(stage));
  };
  auto known = std::ranges::find_if(list, is_the_same);
  if (known == list.end()) known = list.insert(known, Listed{seen, {}});
  known->stages.emplace_back(name_of(stage));
}

void sort_listed(std::vector<Listed>& list) {
  std::ranges::stable_sort(list, [](const Listed& one, const Listed& other) {
    if (one.finding.status != other.finding.status) return one.finding.status > other.finding.status;
    return natural_less(one.finding.component, other.finding.component);
  });
}

std::string nodes_phrase(size_t count, const Outcome& outcome) {
  if (outcome.nodes.size() == 1) return printable(outcome.nodes[0].name);
  if (count < outcome.nodes.size()) return fmt("{} of {} nodes", count, outcome.nodes.size());
  return count == 2 ? "both nodes" : fmt("all {} nodes", count);
}

class UntestedList {
 public:
  void add(Stage stage, const std::string& node, const Finding& finding) {
    if (finding.status != Status::unknown && !finding.is_blind_spot()) return;
    const std::string subject = fmt("{}\n{}\n{}", node, finding.check.view(), finding.message);
    const bool blocks = finding.status == Status::unknown;
    // What the passive checks cannot see is said in the first stage alone.
    if (first_stages_.try_emplace(subject, stage).first->second != stage && !blocks) return;
    Entry& entry = entries_[{stage, finding.check.str(), finding.message, blocks}];
    if (!finding.component.empty()) entry.components.insert(finding.component);
    add_node(node, entry);
  }

  void add(Stage stage, const std::string& node, const std::string& why, bool blocks) {
    add_node(node, entries_[{stage, "", why, blocks}]);
  }

  std::vector<Untested> finish() {
    std::vector<Untested> list;
    std::map<std::tuple<Strings, std::string, std::string, bool>, size_t> places;
    for (const auto& [key, entry] : entries_) {
      const auto& [stage, check, why, blocks] = key;
      const std::string what(
          trim(check + " " + fold_names({entry.components.begin(), entry.components.end()})));
      const auto [place, fresh] = places.try_emplace({entry.nodes, what, why, blocks}, list.size());
      if (fresh) list.push_back({{}, entry.nodes, what, why, blocks});
      list[place->second].stages.emplace_back(name_of(stage));
    }
    std::ranges::stable_sort(list, std::greater(), &Untested::blocks);
    return list;
  }

 private:
  struct Entry {
    Strings nodes;
    std::set<std::string> components;
  };

  static void add_node(const std::string& node, Entry& entry) {
    if (!node.empty() && (entry.nodes.empty() || entry.nodes.back() != node)) entry.nodes.push_back(node);
  }

  std::map<std::tuple<Stage, std::string, std::string, bool>, Entry> entries_;
  std::map<std::string, Stage> first_stages_;
};

Strings troubles_among(const std::vector<Finding>& findings) {
  Strings lines;
  for (const Finding& finding : findings) {
    if (finding.status <= Status::pass) continue;
    lines.push_back(fmt("{}: {}", trim(finding.check.str() + " " + finding.component), finding.message));
  }
  return lines;
}

void add_shared_retests(const Outcome& outcome, std::vector<Retested>& list) {
  for (const Attempt& attempt : outcome.record.attempts) {
    if (attempt.interrupted || std::ranges::count(outcome.in_force, &attempt) > 0) continue;
    Strings troubles = troubles_among(attempt.run.findings);
    if (troubles.empty()) continue;
    const Status earlier = std::ranges::max(attempt.run.findings, {}, &Finding::status).status;
    Status now = Status::pass;
    for (const SharedFinding& shared : outcome.shared) {
      if (shared.attempt->stage == attempt.stage) now = std::max(now, shared.finding.status);
    }
    // A fault that could not be looked for again has not been shown to be gone.
    if (now == Status::pass && outcome.status_of(attempt.stage) == Status::unknown) now = Status::unknown;
    list.push_back({attempt.stage, {}, attempt.run.started, earlier, std::move(troubles), now});
  }
}

struct Measurement {
  Stage stage;
  const Metric* metric;
  std::string_view what;
};

constexpr std::array measurements = std::to_array<Measurement>({
    {Stage::deep, &metric::gemm_bf16, "bf16 GEMM"},
    {Stage::deep, &metric::library_bf16, "The library's bf16 GEMM"},
    {Stage::deep, &metric::library_fp8, "The library's fp8 GEMM"},
    {Stage::deep, &metric::memory_bandwidth, "GPU memory"},
    {Stage::deep, &metric::host_to_device, "Copies from the host"},
    {Stage::deep, &metric::device_to_host, "Copies to the host"},
    {Stage::deep, &metric::peer_bandwidth, "Copies between GPUs"},
    {Stage::deep, &metric::bus_bandwidth, "All-reduce within a node"},
    {Stage::deep, &metric::loopback_rate, "RDMA loopback"},
    {Stage::deep, &metric::gpudirect_rate, "GPUDirect RDMA"},
    {Stage::burn, &metric::burn_bf16, "Sustained bf16 GEMM"},
    {Stage::storage, &metric::io_bandwidth, ""},
});

void add_measured(const Outcome& outcome, const Measurement& kind, std::vector<Measured>& list) {
  std::map<std::string, std::pair<Measured, Series>> by_name;
  for (const NodeResult& node : outcome.nodes) {
    const StageResult& result = node[kind.stage];
    if (!result.latest || !result.gap.empty()) continue;
    for (const Part& part : result.latest.node->observed.parts) {
      const auto speed = speed_of(part, *kind.metric);
      if (!speed) continue;
      // The storage has a figure for each of its workloads.
      const std::string what(kind.what.empty() ? std::string_view(part.key) : kind.what);
      auto& [spread, values] = by_name[what];
      if (values.empty() || speed->value < spread.lowest) {
        const bool has_name = part.kind == PartKind::gpu || part.kind == PartKind::rdma_port;
        spread = {.stage = kind.stage,
                  .what = what,
                  .unit = std::string(kind.metric->unit),
                  .lowest = speed->value,
                  .lowest_at = node.name + (has_name ? " " + part.name() : "")};
      }
      values.push_back(speed->value);
    }
  }
  for (auto& [spread, values] : by_name | std::views::values) {
    spread.count = values.size();
    spread.highest = std::ranges::max(values);
    spread.median = median(std::move(values));
    list.push_back(std::move(spread));
  }
}

}  // namespace

std::string headline_of(const Outcome& outcome) {
  std::map<Status, size_t> count;
  for (const NodeResult& node : outcome.nodes) ++count[node.verdict()];
  const size_t passed = count[Status::pass] + count[Status::warn];
  Strings rest;
  if (passed > 0) rest.push_back(fmt("{} passed", passed));
  if (count[Status::fail] > 0 && count[Status::unknown] > 0)
    rest.push_back(fmt("{} not fully tested", count[Status::unknown]));
  const std::string others = rest.empty() ? "" : fmt(" ({})", join(rest, ", "));
  const auto is_fault = [](const SharedFinding& shared) { return shared.finding.status == Status::fail; };
  const auto shared = std::ranges::count_if(outcome.shared, is_fault);
  const std::string of_fabric = fmt("the fabric has {}", count_of(shared, "fault"));
  if (count[Status::fail] > 0) {
    return fmt("Rejected: {} failed{}{}", nodes_phrase(count[Status::fail], outcome), others,
               shared > 0 ? ", and " + of_fabric : "");
  }
  if (shared > 0) return "Rejected: " + of_fabric;
  if (count[Status::unknown] > 0) {
    return fmt("Incomplete: {} {} not been fully tested{}", nodes_phrase(count[Status::unknown], outcome),
               count[Status::unknown] == 1 ? "has" : "have", others);
  }
  if (outcome.verdict() == Status::unknown)
    return "Incomplete: what lies between the nodes has not been fully tested";
  const std::string all = nodes_phrase(passed, outcome);
  const std::string warnings = outcome.verdict() == Status::warn ? ", with warnings" : "";
  const Strings left_out = outcome.left_out();
  if (left_out.empty()) return fmt("Accepted: {} passed every stage{}", all, warnings);
  return fmt("Accepted in part: {} passed{}; left out: {}", all, warnings, join(left_out, ", "));
}

std::vector<Listed> findings_of(const NodeResult& node) {
  std::vector<Listed> list;
  for (const Stage stage : all_stages) {
    for (const Seen& seen : node[stage].findings) {
      if (is_listed(seen.finding)) add_listed(seen, stage, list);
    }
  }
  // The node's total rate says nothing more, once the cable that lowers it has been named.
  if (std::ranges::any_of(list, [](const Listed& listed) { return fails_a_link(listed.finding); }))
    std::erase_if(list, [](const Listed& listed) { return is_total_rate(listed.finding); });
  sort_listed(list);
  return list;
}

std::vector<Listed> shared_findings_of(const Outcome& outcome) {
  std::vector<Listed> list;
  for (const auto& [finding, attempt] : outcome.shared) {
    if (is_listed(finding)) list.push_back({{finding}, {std::string(name_of(attempt->stage))}});
  }
  sort_listed(list);
  return list;
}

std::vector<Untested> untested_in(const Outcome& outcome) {
  UntestedList list;
  for (const NodeResult& node : outcome.nodes) {
    for (const Stage stage : all_stages) {
      const StageResult& result = node[stage];
      if (!result.gap.empty()) list.add(stage, node.name, result.gap, result.status > Status::warn);
      for (const Seen& seen : result.findings) list.add(stage, node.name, seen.finding);
    }
  }
  std::set<Stage> uncompared;
  for (const auto& [finding, attempt] : outcome.shared) {
    list.add(attempt->stage, "", finding);
    const bool is_headline_figure =
        finding.component.empty() || finding.component == name_of(Collective::all_reduce);
    if (finding.cause.view() == "not-compared" && is_headline_figure) uncompared.insert(attempt->stage);
  }
  for (const Stage stage : uncompared)
    list.add(stage, "", "its speed was measured, but nothing says what it should be", false);
  return list.finish();
}

std::vector<Retested> retests_in(const Outcome& outcome) {
  std::map<std::tuple<double, Stage, Status, Strings, Status>, Strings> alike;
  for (const NodeResult& node : outcome.nodes) {
    for (const auto& [attempt, seen] : node.history) {
      const StageResult& result = node[attempt->stage];
      const double time = attempt->run.started;
      const bool was_changed = !node.changes.empty() && node.changes.back().time > time;
      const bool gave_way = result.latest && result.latest.attempt->run.started > time;
      if (gave_way && (was_changed || seen->verdict() > Status::pass))
        alike[{time, attempt->stage, seen->verdict(), troubles_among(seen->findings), result.status}]
            .push_back(node.name);
    }
  }
  std::vector<Retested> list;
  for (auto& [key, nodes] : alike) {
    const auto& [time, stage, earlier, findings, now] = key;
    // Each node of the delivery has the cabling's warning again after any node's retest.
    if (earlier != Status::warn || now != Status::warn)
      list.push_back({stage, std::move(nodes), time, earlier, findings, now});
  }
  add_shared_retests(outcome, list);
  std::ranges::stable_sort(list, std::greater(), &Retested::earlier);
  return list;
}

std::vector<Measured> measurements_in(const Outcome& outcome) {
  std::vector<Measured> list;
  for (const Measurement& kind : measurements) add_measured(outcome, kind, list);
  return list;
}

std::vector<Criterion> criteria_applied(const Outcome& outcome, Stage stage) {
  std::vector<Criterion> criteria;
  bool has_run = false;
  for (const Attempt* attempt : outcome.in_force) {
    if (attempt->stage != stage) continue;
    has_run = true;
    for (const Criterion& criterion : attempt->criteria) {
      if (std::ranges::count(criteria, criterion) == 0) criteria.push_back(criterion);
    }
  }
  if (has_run) std::ranges::move(general_criteria(stage), std::back_inserter(criteria));
  return criteria;
}

}  // namespace muster::health::acceptance
