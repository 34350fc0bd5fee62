#include "health/repair/retest.hpp"

#include <algorithm>
#include <set>

#include "cluster/held_nodes.hpp"
#include "health/check/stored_check.hpp"
#include "health/repair/next_step.hpp"
#include "health/rules/network/fabric_ports.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"
#include "util/interrupt.hpp"

namespace muster::health {
namespace {

/// Links train, mounts are made and Fabric Manager starts some time after sshd does.
bool comes_up_late(const Finding& finding) {
  const std::string_view check = finding.check.view();
  return contains(Strings{"ib", "net"}, group_of(check)) ||
         contains(Strings{check_id::nvlink_links, check_id::nvlink_fabric, check_id::nvlink_imex,
                          check_id::nvlink_health, check_id::storage_mounts, check_id::host_services,
                          check_id::host_modules, check_id::host_clock, check_id::host_reach,
                          check_id::gpu_driver},
                  check);
}

bool is_free(const cluster::NodeState& state) {
  const bool reserved = contains(state.state, "reserved") || contains(state.state, "maint");
  return !state.held && !state.busy && !state.away && !state.off && !reserved;
}

std::string first_doubt(const Node& node) {
  const auto doubt = std::ranges::find(node.findings, Status::unknown, &Finding::status);
  return doubt == node.findings.end() ? "" : printable(doubt->message, 300);
}

/// TCP, which the search falls back to, says nothing of a node's InfiniBand or RoCE ports.
Expected<> took_part(const Run& run, const Node& node, bool tcp_was_asked_for) {
  const auto trial =
      std::ranges::find_if(run.fabric.trials, [&](const Trial& t) { return contains(t.nodes, node.name); });
  if (trial == run.fabric.trials.end()) return as_error(first_doubt(node));
  if (trial->test == name_of(Carrier::tcp) && !tcp_was_asked_for && !fabric_ports(node.observed).empty())
    return as_error("neither NCCL nor verbs could be used");
  return {};
}

/// Among nodes that have failed in the fabric, a slow pair says nothing of either.
Expected<> had_sound_partner(const Run& run, const Node& node, const Strings& of_the_fabric) {
  const auto is_sound = [&](const std::string& name) { return !contains(of_the_fabric, name); };
  const auto has_sound_node = [&](const Trial& trial) { return std::ranges::any_of(trial.nodes, is_sound); };
  const auto is_all_sound = [&](const Trial& trial) { return std::ranges::all_of(trial.nodes, is_sound); };
  const bool in_doubt = is_sound(node.name) && node.verdict() == Status::unknown;
  if (std::ranges::none_of(run.fabric.trials, has_sound_node) ||
      (in_doubt && !std::ranges::all_of(run.fabric.trials, is_all_sound)))
    return as_error("too few of its partners are known to be sound");
  return {};
}

Expected<> was_under_load(const Node& node) {
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    if (!gpu->flag(metric::gpu_shown)) continue;
    std::string why = "no burn was run";
    bool burned = false;
    for (const Finding& finding : node.findings) {
      const bool concerned = finding.component.empty() || finding.component == gpu->name();
      const bool is_burn = finding.check.view() == check_id::gpu_burn;
      if (!concerned || (!is_burn && finding.check.view() != check_id::gpu_stress)) continue;
      if (finding.status == Status::skip) why = printable(finding.message, 200);
      burned =
          burned || (is_burn && (finding.status != Status::skip || finding.cause.view() == waived_cause));
    }
    if (!burned) return as_error(fmt("{} could not be put under load ({})", printable(gpu->name()), why));
  }
  return {};
}

Expected<> came_through(const Run& run, const Node& node) {
  if (const Finding* failure = worst_failure(node))
    return as_error(fmt("it failed {} in run {}: {}", failure->check.view(), run.short_id(),
                        printable(failure->message, 300)));
  if (node.verdict() == Status::unknown)
    return as_error(fmt("run {} could not tell: {}", run.short_id(), first_doubt(node)));
  return was_under_load(node);
}

}  // namespace

Expected<> was_reached(const Node& node) {
  if (!node.observed.parts.empty()) return {};
  return as_error(first_doubt(node));
}

bool may_be_starting(const Node& node) {
  return node.verdict() > Status::warn && std::ranges::all_of(node.findings, [](const Finding& finding) {
           return finding.status <= Status::warn || comes_up_late(finding);
         });
}

Strings choose_partners(const std::vector<cluster::NodeState>& states, const Strings& suspects) {
  constexpr size_t most_partners = 3;
  std::vector<cluster::NodeState> ordered = states;
  std::ranges::sort(ordered, natural_less, &cluster::NodeState::name);
  Strings partners;
  std::set<int> kinds;
  for (size_t suspect = 0; suspect < ordered.size(); ++suspect) {
    const int gpus = ordered[suspect].configured_gpus.count;
    if (!contains(suspects, ordered[suspect].name) || !kinds.insert(gpus).second) continue;
    std::vector<size_t> free;
    for (size_t other = 0; other < ordered.size(); ++other) {
      if (is_free(ordered[other]) && ordered[other].configured_gpus.count == gpus) free.push_back(other);
    }
    std::ranges::stable_sort(
        free, {}, [&](size_t other) { return std::max(other, suspect) - std::min(other, suspect); });
    free.resize(std::min(free.size(), most_partners));
    for (const size_t other : free) partners.push_back(ordered[other].name);
  }
  return partners;
}

Run Retester::check(const std::vector<cluster::NodeState>& nodes, Level level) const {
  InspectOptions options = options_.inspect;
  options.level = level;
  options.history = actions_.history;
  if (level < Level::burn) options.request.burn_duration = 0s;
  Strings names;
  for (const cluster::NodeState& state : nodes) names.push_back(state.name);
  const auto transport = cluster::transport_to_held(targets_, names, {}, resources_for(options));
  for (const cluster::NodeState& state : nodes)
    transport->set_scheduler_gpus(state.name, state.configured_gpus);
  Progress progress(level == Level::quick ? "Checking" : "Retesting");
  return inspect(*transport, options, progress);
}

void Retester::store(Run& run) const {
  if (!run.nodes.empty()) store_if_possible(actions_.history, run, targets_.cluster());
}

std::map<std::string, Expected<>> Retester::test_fabric(Strings suspects,
                                                        const Strings& of_the_fabric) const {
  std::map<std::string, Expected<>> tested;
  if (suspects.empty()) return tested;
  for (const std::string& name : suspects)
    tested[name] = as_error("no comparable node is idle to be tested with it");
  std::vector<cluster::NodeState> states = scheduler_.nodes_with_work();
  const auto pool = targets_.pool();
  std::erase_if(states, [&](const cluster::NodeState& state) {
    // Someone may have put a suspect back during its burn.
    if (!state.held_by_us() || state.busy) std::erase(suspects, state.name);
    return pool && pool->of({.name = state.name}) == nullptr;
  });
  const Strings partners = choose_partners(states, suspects);
  if (suspects.size() + partners.size() < 2) return tested;

  actions_.say(fmt("Testing the fabric of {}{}.\n", fold_names(suspects),
                   partners.empty() ? "" : " with " + fold_names(partners)));
  Progress progress("Surveying");
  Run run =
      search_fabric(*cluster::transport_to_held(targets_, suspects, partners, resources_for(options_.fabric)),
                    options_.fabric, progress);
  // A partner was measured against suspects, which is no ground to hold anything against it.
  std::erase_if(run.nodes, [&](const Node& node) {
    if (!contains(suspects, node.name)) return true;
    tested[node.name] = took_part(run, node, options_.fabric.carrier == Carrier::tcp);
    if (tested[node.name]) tested[node.name] = had_sound_partner(run, node, of_the_fabric);
    return !tested[node.name];
  });
  store(run);
  return tested;
}

bool Retester::has_failed_in_traffic(const cluster::NodeState& state) const {
  const NodePast past = actions_.history->node_past({state.name}, start_of_past(state));
  return std::ranges::any_of(failures_to_clear(state, past), [](const Failure& failure) {
    return group_of(failure.finding.check.view()) == "fabric";
  });
}

Expected<> Retester::resume(const Run& run, const Node& node, Expected<> passed,
                            const cluster::NodeState* state) const {
  if (state == nullptr || !state->held_by_us()) return as_error("muster no longer holds it");
  if (interrupted()) return as_error("its retest was interrupted");
  if (passed) passed = may_resume(run, node, *state, past_in(actions_.history));
  // The history has the run, so this step is only logged.
  note_result(run.id, {"retest", node.name, passed ? "it passed" : passed.error()},
              {.state = passed ? cluster::StepResult::State::done : cluster::StepResult::State::failed},
              {.log = actions_.log});
  if (!passed) return passed;
  const cluster::Step step = resume_step(run, state->name, scheduler_);
  actions_.say(cluster::describe({step}));
  return try_step(run.id, step, actions_);
}

std::map<std::string, Expected<>> Retester::retest_and_resume(
    const std::vector<cluster::NodeState>& nodes) const {
  std::map<std::string, Expected<>> results;
  Strings names;
  Strings of_the_fabric;
  for (const cluster::NodeState& state : nodes) {
    results[state.name] = as_error("it was not retested");
    names.push_back(state.name);
    if (has_failed_in_traffic(state)) of_the_fabric.push_back(state.name);
  }
  actions_.say(fmt("Retesting {}, with a burn of {}.\n", fold_names(names),
                   duration_text(options_.inspect.request.burn_duration)));
  Run run = check(nodes, Level::deep);
  store(run);

  Strings suspects;
  for (const Node& node : run.nodes) {
    results[node.name] = came_through(run, node);
    const bool has_fabric = contains(of_the_fabric, node.name) || !fabric_ports(node.observed).empty();
    if (results[node.name] && has_fabric && !interrupted()) suspects.push_back(node.name);
  }
  for (const auto& [name, tested] : test_fabric(suspects, of_the_fabric)) {
    if (tested) continue;
    // A busy cluster may never have a partner, which must not keep out a node whose fault was elsewhere.
    if (contains(of_the_fabric, name)) {
      results[name] = as_error("its fabric could not be tested: " + tested.error());
    } else {
      actions_.say(fmt("The fabric of {} was not tested: {}\n", name, tested.error()));
    }
  }

  const cluster::NodeStates states(scheduler_.nodes());
  for (const Node& node : run.nodes)
    results[node.name] = resume(run, node, results[node.name], states.of(node));
  return results;
}

}  // namespace muster::health
