#include "health/rules/trials.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "health/rules/fabric/pair_logs.hpp"
#include "health/rules/network/fabric_ports.hpp"
#include "health/rules/speed.hpp"
#include "model/metrics.hpp"
#include "model/nvlink_domain.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/statistics.hpp"

namespace muster::health {
namespace {

/// Shortfalls against the median of like trials.
/// They are muster's own choice; no vendor states a limit.
constexpr double peers_warn = 0.075;
constexpr double peers_fail = 0.12;
constexpr size_t fewest_peers = 3;

/// Finds a run's nodes by name, and adds those that only a log names.
class Roster {
 public:
  explicit Roster(Run& run) : run_(run) {
    for (size_t i = 0; i < run.nodes.size(); ++i) places_.emplace(run.nodes[i].name, i);
  }

  const Node& known(const std::string& name) const {
    static const Node nobody;
    const auto found = places_.find(name);
    return found == places_.end() ? nobody : run_.nodes[found->second];
  }

  void add(const std::string& name, Finding finding) {
    const auto [place, fresh] = places_.try_emplace(name, run_.nodes.size());
    if (fresh) run_.nodes.push_back({.name = name});
    run_.nodes[place->second].findings.push_back(std::move(finding));
  }

  /// A finding is a node's only if no other can have caused it.
  void file(const Trial& trial, Finding finding) {
    if (finding.source.empty() || !trial.source.empty()) finding.source = trial.source;
    const bool blamed = !trial.culprit.empty() && finding.cause.view() == name_of(trial.ending);
    if (trial.nodes.size() != 1 && !blamed) return run_.findings.push_back(std::move(finding));
    if (finding.status == Status::fail && finding.action == Action::none) finding.action = Action::drain;
    add(blamed ? trial.culprit : trial.nodes[0], std::move(finding));
  }

 private:
  Run& run_;
  std::unordered_map<std::string, size_t> places_;
};

Finding finding_of(Symbol check, Status status, Symbol cause, const Trial& trial, std::string message) {
  const std::string part = trial.lanes.empty() ? trial.test : join(trial.nodes, "+");
  return {check,
          status,
          cause,
          status == Status::unknown ? Action::retest : Action::none,
          part,
          part,
          std::move(message),
          {}};
}

void judge_data(const Trial& trial, Roster& roster) {
  if (trial.wrong == 0) return;
  // A protocol that was forced may be one that this hardware cannot run safely.
  const bool forced = !trial.setting.empty();
  roster.file(trial, finding_of("fabric.data", forced ? Status::warn : Status::fail, "corruption", trial,
                                fmt("{} arrived wrong among {}{}", count_of(trial.wrong, "value"),
                                    printable(fold_names(trial.nodes), 100),
                                    forced ? " with " + trial.setting : "")));
}

/// The search treats wrong data as none, and so names a node that is behind it. What it leaves is a pair's.
void judge_lane_data(const Trial& trial, Roster& roster) {
  const auto named = [&](const std::string& name) { return roster.known(name).verdict() == Status::fail; };
  if (trial.wrong == 0 || std::ranges::any_of(trial.nodes, named)) return;
  judge_data(trial, roster);
  for (const std::string& name : trial.nodes)
    roster.add(name, {"fabric.data",
                      Status::unknown,
                      "suspect",
                      Action::retest,
                      "",
                      "",
                      "data arrived wrong in one of its pairs",
                      {}});
}

bool uses(const Trial& trial, std::string_view transport) {
  return std::ranges::any_of(trial.transports,
                             [&](const std::string& own) { return contains(own, transport); });
}

/// How the library fell short of the hardware, as a cause and a message.
std::optional<Finding> fall_back(const Trial& trial, bool in_one_domain, std::optional<bool> has_rdma) {
  const auto found = [&](Status status, Symbol cause, const char* what) {
    return Finding{"fabric.transport",
                   status,
                   cause,
                   Action::configure,
                   "",
                   "",
                   fmt("{}: it chose {}", what, join(trial.transports, ", ")),
                   {}};
  };
  if (trial.nodes.size() < 2 || trial.transports.empty()) return std::nullopt;
  if (in_one_domain && (!uses(trial, "MNNVL") || uses(trial, "IB") || uses(trial, "Socket")))
    return found(Status::fail, "no-mnnvl",
                 "NCCL fell back from multi-node NVLink; check IMEX and the fabric's state");
  if (uses(trial, "Socket") && has_rdma.value_or(true))
    return found(has_rdma ? Status::fail : Status::warn, "sockets",
                 has_rdma ? "NCCL fell back to sockets, although there are RDMA ports"
                          : "NCCL used sockets, not RDMA");
  if (uses(trial, "IB") && !uses(trial, "GDRDMA"))
    return found(Status::warn, "no-gpudirect", "NCCL copies through host memory, without GPUDirect RDMA");
  return std::nullopt;
}

class SweepJudge {
 public:
  SweepJudge(Run& run, const Standards& standards) : run_(run), standards_(standards), roster_(run) {}

  void carry_out() {
    const PairVerdicts pairs =
        judge_pair_logs(run_.fabric, [&](const Trial& trial) { return floor_of(trial); });
    for (const auto& [name, finding] : pairs.of_nodes) roster_.add(name, finding);
    std::ranges::copy(pairs.shared, std::back_inserter(run_.findings));
    for (const Trial& trial : run_.fabric.trials) {
      if (trial.ending == Ending::finished && !trial.rows.empty())
        like_[likeness(trial)].push_back(trial.largest()->timing().bus);
      if (trial.ranks == 1 && !trial.source.empty()) ++lone_ranks_[trial.test];
    }
    for (size_t i = 0; i < run_.fabric.trials.size(); ++i) {
      const Trial& trial = run_.fabric.trials[i];
      judge_data(trial, roster_);
      if (!trial.setting.empty()) continue;
      const Profile profile = standards_.profile_of(roster_.known(trial.nodes.empty() ? "" : trial.nodes[0]));
      judge_transport(trial, profile);
      if (!pairs.covered[i]) roster_.file(trial, outcome_of(trial, profile));
    }
    if (run_.of_live_nodes) note_participants();
  }

 private:
  static std::string likeness(const Trial& trial) {
    return fmt("{} {} {} {} {} {}", trial.test, size_label(trial.largest()->bytes), trial.ranks,
               trial.nodes.size(), trial.hardware, trial.setting);
  }

  bool in_one_domain(const Trial& trial) const {
    std::set<std::string> domains;
    for (const std::string& name : trial.nodes)
      domains.insert(nvlink_domain_of(roster_.known(name).observed));
    return domains.size() == 1 && !domains.begin()->empty();
  }

  void judge_transport(const Trial& trial, const Profile& profile) {
    std::optional<bool> has_rdma;
    if (profile.rdma_ports > 0) has_rdma = true;
    if (run_.of_live_nodes)
      has_rdma = has_rdma || !fabric_ports(roster_.known(trial.nodes[0]).observed).empty();
    const auto finding = fall_back(trial, in_one_domain(trial), has_rdma);
    if (finding && told_.insert(trial.source + finding->message).second) roster_.file(trial, *finding);
  }

  std::string method_at(const Trial& trial, const SweepRow& row) const {
    const bool nvlink = in_one_domain(trial) || (uses(trial, "MNNVL") && !uses(trial, "IB"));
    const char* between_nodes = nvlink ? "nvlink" : "network";
    return collective_method(trial.test, row.bytes, trial.nodes.size() == 1 ? "node" : between_nodes);
  }

  const Expectation* expectation_at(const Trial& trial, const SweepRow& row, const Profile& profile) const {
    // The profile's figures are for all the GPUs of each node.
    if (profile.gpus && *profile.gpus * static_cast<double>(trial.nodes.size()) != trial.ranks)
      return nullptr;
    return expectation_for(profile, metric::bus_bandwidth, method_at(trial, row));
  }

  std::optional<std::pair<double, std::string>> floor_of(const Trial& trial) const {
    const Profile profile = standards_.profile_of(roster_.known(trial.nodes[0]));
    const Expectation* expected = expectation_at(trial, *trial.largest(), profile);
    if (expected == nullptr) return std::nullopt;
    return std::pair(expected->floor.value_or(expected->typical.value_or(0) * (1 - peers_fail)),
                     "profile " + profile.name);
  }

  /// One run on one GPU may be meant. Several are the processes of a job that never met.
  bool ran_alone(const Trial& trial) const {
    if (trial.ending == Ending::failed || trial.ending == Ending::hung || trial.source.empty()) return false;
    return trial.ranks == 1 && (lone_ranks_.at(trial.test) > 1 || trial.nodes.size() > 1);
  }

  Finding outcome_of(const Trial& trial, const Profile& profile) const {
    const SweepRow* row = trial.largest();
    if (ran_alone(trial)) {
      Finding finding =
          finding_of("fabric.collective", Status::unknown, "ran-alone", trial,
                     "each process ran alone as rank 0, so nothing was sent between GPUs; the program "
                     "was probably built without MPI (make MPI=1), or started by another MPI's launcher");
      finding.action = Action::configure;
      return finding;
    }
    if (trial.ending != Ending::finished || row == nullptr) {
      const bool unclear = trial.ending == Ending::finished || trial.ending == Ending::cut_short;
      return finding_of("fabric.collective", unclear ? Status::unknown : Status::fail, name_of(trial.ending),
                        trial,
                        (trial.detail.empty() ? "it has no results" : trial.detail) +
                            (row != nullptr ? ", after " + size_label(row->bytes) : ""));
    }
    Comparison worst;
    for (const SweepRow& each : trial.rows) {
      const Expectation* expected = expectation_at(trial, each, profile);
      if (expected == nullptr || worst.status > Status::pass) continue;
      worst = compare_with(each.timing().bus, *expected, profile);
      row = &each;
    }
    if (const Series& like = like_.at(likeness(trial)); like.size() >= fewest_peers && median(like) > 0) {
      Comparison peers = compare(trial.largest()->timing().bus, median(like), {peers_warn, peers_fail},
                                 fmt("the median of {} comparable runs", like.size()));
      if (worst.text.empty() || peers.status > worst.status) {
        worst = std::move(peers);
        row = trial.largest();
      }
    }
    const std::string seen = fmt("bus bandwidth {} GB/s at {} on {}", figure(row->timing().bus),
                                 size_label(row->bytes), count_of(trial.ranks, "GPU"));
    const char* cause_of_pass = worst.text.empty() ? "not-compared" : "compared";
    Finding finding = finding_of(
        "fabric.collective", worst.status, worst.status != Status::pass ? slow_cause : cause_of_pass, trial,
        worst.text.empty() ? seen + "; not compared: no expectation for method " + method_at(trial, *row)
                           : fmt("{}, {}", seen, worst.text));
    finding.source = worst.source;
    return finding;
  }

  /// A group is as slow as its slowest part, so a bad result says nothing of any one node.
  void note_participants() {
    if (run_.fabric.trials.empty() || run_.fabric.trials[0].nodes.size() == 1) return;
    const auto is_bad = [](const Finding& finding) { return finding.status > Status::warn; };
    const bool sound =
        std::ranges::none_of(run_.findings, is_bad) && run_.fabric.trials[0].ending == Ending::finished;
    for (const std::string& name : run_.fabric.trials[0].nodes) {
      if (!roster_.known(name).findings.empty()) continue;
      roster_.add(name, {"fabric.collective",
                         sound ? Status::pass : Status::unknown,
                         sound ? "" : "behind-a-fault",
                         Action::none,
                         "",
                         "",
                         sound ? "took part" : "took part; `muster fabric` finds the part at fault",
                         {}});
    }
  }

  Run& run_;
  const Standards& standards_;
  Roster roster_;
  std::map<std::string, Series> like_;
  /// How many logged runs of each collective had one rank.
  std::map<std::string, size_t> lone_ranks_;
  std::set<std::string> told_;
};

}  // namespace

void judge_sweeps(Run& run, const Standards& standards) { SweepJudge(run, standards).carry_out(); }

void judge_lanes(Run& run) {
  Roster roster(run);
  for (const Trial& trial : run.fabric.trials) judge_lane_data(trial, roster);
  // One partner can drag the other down, so only a node that never did better is named.
  std::map<std::pair<std::string, std::string>, std::optional<Finding>> fallen;
  for (const Trial& trial : run.fabric.trials) {
    if (trial.transports.empty()) continue;
    for (const std::string& name : trial.nodes) {
      const auto finding =
          fall_back(trial, trial.test == "nvlink", !fabric_ports(roster.known(name).observed).empty());
      const auto [entry, fresh] = fallen.try_emplace({name, trial.test}, finding);
      if (!finding) entry->second.reset();
    }
  }
  for (const auto& [key, finding] : fallen) {
    if (finding) roster.add(key.first, *finding);
  }
}

}  // namespace muster::health
