#include "health/repair/node_list.hpp"

#include <algorithm>
#include <set>

#include "cluster/node_notes.hpp"
#include "health/repair/incidents.hpp"
#include "health/repair/proof.hpp"
#include "health/repair/standing.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

struct ListedVerdict {
  std::string verdict;
  std::string run;
  std::string refusal;
};

/// A failure stands until a later run proves it gone.
ListedVerdict standing_verdict(History& history, const cluster::NodeState& state, bool has_open_incident) {
  const NodePast past = has_open_incident ? history.node_past({state.name}, wall_seconds()) : NodePast();
  const std::vector<Failure> open = open_failures(past);
  if (open.empty()) {
    auto [verdict, run] = history.last_verdict(state.name);
    return {std::move(verdict), std::move(run), ""};
  }
  return {std::string(name_of(Status::fail)), open[0].run->id, standing_refusal(past)};
}

/// If no run will do, it is the very last, which the command then refuses with the reason.
std::string last_run_for(History& history, const Strings& nodes, RunUse use) {
  const auto is_real = [](const Run& run, const RunSummary& /*summary*/) {
    return run.via != Backend::none && !run.injected;
  };
  const auto suits = [&](const Run& run, const RunSummary& summary) {
    if (!is_real(run, summary) || summary.nodes == 0 || run.command == llm_bench_command) return false;
    return use == RunUse::proof ? !run.diagnosis : !summary.collected || summary.failed > 0;
  };
  std::string id = history.last_run(nodes, suits);
  if (id.empty()) id = history.last_run(nodes, is_real);
  const auto has_own_run = [&](const std::string& node) { return !history.last_run({node}, suits).empty(); };
  if (id.empty() && nodes.size() > 1 && std::ranges::all_of(nodes, has_own_run))
    throw InputError(fmt("no single run checked all of {}; check them together, or name one at a time",
                         fold_names(nodes)));
  return id.empty() ? "last" : id;
}

const char* holder_of(const cluster::NodeState& state) {
  if (state.held_by_us()) return "muster";
  return state.held ? "other" : "";
}

}  // namespace

Run load_run_for(History& history, const std::string& run_name, const cluster::Targets& targets, RunUse use) {
  const Strings named = targets.named();
  Run run = history.load(run_name == "last" ? last_run_for(history, named, use) : run_name);
  std::set<std::string> missing(named.begin(), named.end());
  if (!named.empty())
    std::erase_if(run.nodes, [&](const Node& node) {
      return missing.erase(node.name) == 0 && missing.erase(std::string(before(node.name, "."))) == 0;
    });
  if (!missing.empty())
    throw InputError(
        fmt("run {} did not check {}", run.short_id(), fold_names({missing.begin(), missing.end()})));
  if (const auto pool = targets.pool())
    std::erase_if(run.nodes, [&](const Node& node) { return pool->of(node) == nullptr; });
  return run;
}

std::vector<cluster::NodeState> states_of(const cluster::Targets& targets) {
  const Strings named = targets.named();
  std::vector<cluster::NodeState> states;
  const bool is_implied = !targets.scheduler() && cluster::has_slurm();
  if (const auto scheduler = targets.scheduler(is_implied ? Backend::slurm : Backend::none)) {
    const auto pool = targets.pool();
    states = pool ? pool->all() : scheduler->nodes();
    std::set<std::string> wanted(named.begin(), named.end());
    if (!wanted.empty())
      std::erase_if(states, [&](const cluster::NodeState& state) { return wanted.erase(state.name) == 0; });
    for (const std::string& name : named) {
      if (is_implied && wanted.contains(name)) states.push_back({name});
    }
  } else {
    const auto local = cluster::local_transport();
    for (const std::string& name : named.empty() ? local->names() : named) states.push_back({name});
  }
  return states;
}

std::vector<cluster::NodeState> unknown_states(const cluster::Targets& targets, const std::string& reason) {
  std::vector<cluster::NodeState> states;
  for (const std::string& name : targets.named())
    states.push_back({.name = name, .state = "unknown", .reason = reason});
  return states;
}

Listing list_nodes(const std::vector<cluster::NodeState>& states, History* history, double since) {
  // For each node that has had an incident, whether one is open.
  std::map<std::string, bool, std::less<>> troubled;
  for (const Incident& incident :
       history == nullptr ? std::vector<Incident>() : incidents(*history, {.since = since})) {
    for (const std::string_view name : {std::string_view(incident.node), before(incident.node, ".")})
      troubled[std::string(name)] |= incident.ended == 0;
  }
  Listing listing{"nodes", {"name", "state", "held_by", "verdict", "run", "reason"}, {}};
  for (const cluster::NodeState& state : states) {
    const auto trouble = troubled.find(state.name);
    if (since > 0 && !state.held && trouble == troubled.end()) continue;
    const ListedVerdict listed =
        history == nullptr ? ListedVerdict()
                           : standing_verdict(*history, state, trouble != troubled.end() && trouble->second);
    const bool was_refused = state.reason.empty() && !listed.refusal.empty();
    listing.rows.push_back({state.name, state.state, holder_of(state), listed.verdict, listed.run,
                            was_refused ? "not drained: " + listed.refusal : state.reason});
  }
  return listing;
}

}  // namespace muster::health
