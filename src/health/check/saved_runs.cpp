#include "health/check/saved_runs.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "util/format.hpp"

namespace muster::health {
namespace {

/// A node in one saved run.
struct SavedSighting {
  const Evidence* run = nullptr;
  Node node;
};

/// Runs of one kind test a node alike.
std::string kind_of_saved(const Evidence& saved) {
  return fmt("{} {} {} {}", saved.command, saved.level ? name_of(*saved.level) : "",
             join(saved.selection.only, ","), join(saved.selection.skip, ","));
}

bool is_whole_check(const Evidence& saved) {
  return saved.level && saved.selection.everything() && !stands_as_it_is(saved);
}

/// " (burn of 2026-12-25T05:00:00Z)".
std::string dating_of(const Evidence& saved) {
  if (saved.started <= 0) return "";
  const bool is_check = saved.command == "check" && saved.level;
  return fmt(" ({} of {})", is_check ? fmt("{} check", name_of(*saved.level)) : saved.command,
             iso_time(saved.started));
}

/// Judges nodes of one kind of run, no two of one name. `peers` are further nodes of that kind.
void judge_layer(const std::vector<SavedSighting*>& layer, std::span<const Node> peers, Standards standards,
                 const Run& asked) {
  const Evidence& newest = *layer[0]->run;
  Run run{.started = newest.started > 0 ? newest.started : asked.started,
          .of_live_nodes = newest.level.has_value(),
          .level = newest.level.value_or(Level::quick),
          .selection = asked.selection.everything() ? newest.selection : asked.selection,
          .strict = asked.strict};
  std::vector<std::vector<Finding>> found;
  for (SavedSighting* sighting : layer) {
    found.push_back(std::move(sighting->node.findings));
    run.nodes.push_back(std::move(sighting->node));
  }
  standards.peers = peers;
  judge_run(run, standards);
  for (size_t at = 0; at < layer.size(); ++at) {
    if (!standards.forced) keep_what_was_found(found[at], run.selection, run.nodes[at].findings);
    layer[at]->node = std::move(run.nodes[at]);
  }
}

/// The nodes of comparable runs are each other's peers, and each counts once: first as it was last seen, then
/// as it was the time before, and so on. `sightings` has the newest first.
void judge_kind(const std::vector<SavedSighting*>& sightings, const Standards& standards, const Run& asked) {
  std::vector<std::vector<SavedSighting*>> layers;
  std::map<std::string, size_t> times_seen;
  for (SavedSighting* sighting : sightings) {
    const size_t depth = times_seen[sighting->node.name]++;
    layers.resize(std::max(layers.size(), depth + 1));
    layers[depth].push_back(sighting);
  }
  std::vector<Node> peers;
  for (size_t depth = 0; depth < layers.size(); ++depth) {
    if (depth > 0) {
      for (const SavedSighting* sighting : layers[depth - 1]) {
        if (times_seen[sighting->node.name] == depth) peers.push_back({.observed = sighting->node.observed});
      }
    }
    judge_layer(layers[depth], peers, standards, asked);
  }
}

/// Whether a later sighting shows that the finding is no longer so. Only the same test can, and a part that
/// has computed wrongly once stays suspect for as long as it is there.
bool is_overtaken(const Finding& finding, const SavedSighting& then, const SavedSighting& later) {
  if (later.run->started <= then.run->started || kind_of_saved(*later.run) != kind_of_saved(*then.run) ||
      later.node.verdict() == Status::unknown)
    return false;
  if (finding.status == Status::unknown) return true;
  const auto is_the_part = [&](const Part& part) { return part.id() == finding.component_id; };
  const bool is_replaced = finding.component_id != finding.component &&
                           std::ranges::none_of(later.node.observed.parts, is_the_part);
  if (later.node.profile != then.node.profile || (finding.action == Action::replace && !is_replaced))
    return false;
  Status worst = Status::skip;
  for (const Finding& now : later.node.findings) {
    if (now.check == finding.check && (now.component == finding.component || now.component.empty()))
      worst = std::max(worst, now.status);
  }
  return worst == Status::pass;
}

/// The findings of all a node's sightings, the newest first, with each thing said once.
class SavedFindings {
 public:
  void add(Finding finding, const Evidence& run) {
    Said& said = said_[fmt("{} {}", finding.check.view(), finding.component)];
    const bool is_own = said.run == &run;
    const bool is_news =
        finding.status > Status::pass && said.causes.emplace(finding.cause.str(), finding.status).second;
    if (said.run != nullptr && !is_own && !is_news && finding.status <= said.worst) return;
    if (said.run == nullptr || finding.status > said.worst) said.run = &run;
    said.worst = std::max(said.worst, finding.status);
    if (finding.status > Status::pass) {
      finding.message += dating_of(run);
      double& shown = latest_[finding.status];
      shown = std::max(shown, run.started);
    }
    findings_.push_back(std::move(finding));
  }

  /// Gives the findings so far, and starts on another node's.
  std::vector<Finding> take() {
    // One run's "nothing to check" is no news beside another's result.
    std::erase_if(findings_, [&](const Finding& finding) {
      const Said& said = said_[fmt("{} {}", finding.check.view(), finding.component)];
      return finding.status == Status::skip && finding.cause.view() != waived_cause &&
             said.worst > Status::skip && !finding.is_blind_spot();
    });
    said_.clear();
    return std::exchange(findings_, {});
  }

  /// When a finding of this status was last made; zero if none was.
  double latest(Status status) { return latest_[status]; }

 private:
  struct Said {
    const Evidence* run = nullptr;
    Status worst = Status::skip;
    std::set<std::pair<std::string, Status>> causes;
  };

  std::map<std::string, Said> said_;
  std::vector<Finding> findings_;
  std::map<Status, double> latest_;
};

/// `sightings` has the newest first.
Node merge_sightings(const std::vector<SavedSighting*>& sightings, SavedFindings& findings) {
  for (const SavedSighting* then : sightings) {
    for (Finding finding : then->node.findings) {
      const auto later = std::ranges::find_if(sightings, [&](const SavedSighting* other) {
        return finding.status > Status::pass && is_overtaken(finding, *then, *other);
      });
      if (later != sightings.end()) {
        if (finding.status != Status::fail) continue;
        finding.status = Status::warn;
        finding.action = Action::watch;
        finding.message.insert(0, "it has passed since, but failed earlier: ");
      }
      findings.add(std::move(finding), *then->run);
    }
  }
  Node merged{.name = sightings[0]->node.name, .findings = findings.take()};
  for (SavedSighting* sighting : sightings | std::views::reverse) {
    if (!sighting->node.profile.empty()) merged.profile = sighting->node.profile;
    merged.observed.gaps.clear();
    merged.observed.merge(std::move(sighting->node.observed));
  }
  return merged;
}

/// The level to which every node was checked as a whole; none if some node was not.
std::optional<Level> common_level(const std::map<std::string, std::vector<SavedSighting*>>& by_name) {
  std::optional<Level> common = Level::deep;
  for (const auto& [name, sightings] : by_name) {
    std::optional<Level> deepest;
    for (const SavedSighting* sighting : sightings) {
      if (is_whole_check(*sighting->run)) deepest = std::max(deepest, sighting->run->level);
    }
    common = std::min(common, deepest);
  }
  return by_name.empty() ? std::nullopt : common;
}

/// A node that another kind of file shows too stays one node.
void add_merged(Node merged, const std::map<std::string, size_t>& places, Run& run) {
  const auto place = places.find(merged.name);
  if (place == places.end()) return run.nodes.push_back(std::move(merged));
  Node& known = run.nodes[place->second];
  std::ranges::move(known.findings, std::back_inserter(merged.findings));
  known = std::move(merged);
}

}  // namespace

void keep_what_was_found(const std::vector<Finding>& saved, const Selection& selection,
                         std::vector<Finding>& findings) {
  for (const Finding& old : saved) {
    const bool repeated = std::ranges::any_of(findings, [&](const Finding& fresh) {
      return fresh.check == old.check && fresh.component == old.component &&
             (fresh.status >= old.status ||
              (fresh.cause.view() == waived_cause && old.status != Status::unknown));
    });
    if (old.status > Status::pass && !repeated && selection.wants(old.check.view())) findings.push_back(old);
  }
}

bool stands_as_it_is(const Evidence& saved) {
  return Run{.command = saved.command}.is_of_traffic() || saved.diagnosis ||
         (!saved.command.empty() && !saved.fabric.trials.empty());
}

void add_saved_runs(std::vector<Evidence> saved, const Standards& standards, Run& run) {
  if (saved.empty()) return;
  const bool has_other_files = !run.nodes.empty() || !run.fabric.trials.empty();
  const Status of_other_files = has_other_files || !run.findings.empty() ? run.verdict() : Status::skip;
  std::ranges::stable_sort(saved, std::greater(), &Evidence::started);
  std::deque<SavedSighting> sightings;
  std::map<std::string, std::vector<SavedSighting*>> by_kind;
  std::map<std::string, std::vector<SavedSighting*>> by_name;
  SavedFindings findings;
  for (Evidence& one : saved) {
    for (Finding& finding : one.findings) findings.add(std::move(finding), one);
    for (Node& node : one.nodes) {
      SavedSighting& sighting = sightings.emplace_back(SavedSighting{&one, std::move(node)});
      by_name[sighting.node.name].push_back(&sighting);
      if (!stands_as_it_is(one)) by_kind[kind_of_saved(one)].push_back(&sighting);
    }
  }
  std::ranges::move(findings.take(), std::back_inserter(run.findings));
  for (const auto& [kind, like] : by_kind) judge_kind(like, standards, run);

  std::map<std::string, size_t> places;
  for (size_t at = 0; at < run.nodes.size(); ++at) places.emplace(run.nodes[at].name, at);
  Strings names;
  for (const auto& [name, own] : by_name) names.push_back(name);
  std::ranges::sort(names, natural_less);
  for (const std::string& name : names) add_merged(merge_sightings(by_name[name], findings), places, run);

  if (const auto level = common_level(by_name); level && !has_other_files) {
    run.of_live_nodes = true;
    run.level = *level;
    run.seconds = 0;
    for (const Evidence& one : saved) run.seconds += one.seconds;
  }
  const Status verdict = run.verdict();
  const double shown = verdict == Status::pass ? saved[0].started : findings.latest(verdict);
  const bool is_of_today = of_other_files == verdict && (has_other_files || verdict > Status::unknown);
  if (shown > 0 && !is_of_today) run.started = shown;
}

}  // namespace muster::health
