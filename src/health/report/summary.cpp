#include "health/report/summary.hpp"

#include <algorithm>
#include <map>

#include "health/report/storage.hpp"
#include "health/report/trials.hpp"
#include "model/metrics.hpp"
#include "model/storage.hpp"
#include "util/clock.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"

namespace muster::health {
namespace {

struct Placed {
  std::string_view node;
  const Finding* finding;
};

/// A node may pass without its kernel log only if permissions withheld it, and the headline must say so.
bool lacks_kernel_log(const Node& node) {
  return std::ranges::any_of(node.findings,
                             [](const Finding& finding) {
                               return finding.check.view() == check_id::kernel_log &&
                                      finding.status == Status::warn &&
                                      finding.cause.view() == name_of(GapReason::denied);
                             }) &&
         !node.has_no_gpu();
}

/// Such as those with MIG on, or hidden from this container, beside others that were checked.
double gpus_left_out(const Node& node) {
  return static_cast<double>(std::ranges::count_if(node.findings, [](const Finding& finding) {
    const bool of_a_gpu =
        finding.check.view() == check_id::gpu_stress || finding.check.view() == check_id::gpu_count;
    return of_a_gpu && finding.is_blind_spot() && !finding.component.empty();
  }));
}

/// What a pass does not cover, to end its headline.
std::string caveats(const Run& run) {
  std::string text;
  double left_out = 0;
  for (const Node& node : run.nodes) left_out += gpus_left_out(node);
  if (left_out > 0)
    text += fmt("; {} {} not tested", count_of(left_out, "GPU"), left_out == 1 ? "was" : "were");
  const auto without_log = static_cast<double>(std::ranges::count_if(run.nodes, lacks_kernel_log));
  if (without_log == 0) return text;
  if (run.nodes.size() == 1) return text + "; its kernel log could not be read";
  return text + fmt("; the kernel log of {} could not be read", count_of(without_log, "node"));
}

std::string one_node_headline(const Run& run) {
  const Node& node = run.nodes[0];
  const Status verdict = run.verdict();
  const std::string name = printable(node.name);
  const std::string but = verdict == Status::warn ? ", with warnings" : "";
  if (node.has_no_gpu() && run.level != Level::burn) {
    const char* outcome = "it passed";
    if (verdict == Status::fail) outcome = "it has a fault";
    if (verdict == Status::unknown) outcome = "not all of it answered";
    return fmt("{} has no GPU, so only the host was checked: {}{}", name, outcome, but);
  }
  if (verdict == Status::fail) return name + " is not fit to train on";
  if (verdict == Status::unknown) return fmt("Cannot tell whether {} is fit to train on", name);
  if (!run.selection.everything())
    return fmt("{} passed the checks that were chosen{}{}", name, but, caveats(run));
  return fmt("{} is fit to train on{}{}", name, but, caveats(run));
}

std::string fleet_headline(const Run& run) {
  // A node without a GPU that shows no fault is counted apart, since nothing can be trained on it.
  std::map<Status, double> count;
  double without_gpu = 0;
  for (const Node& node : run.nodes) {
    if (node.has_no_gpu() && node.verdict() <= Status::warn) {
      ++without_gpu;
    } else {
      ++count[node.verdict()];
    }
  }
  const size_t total = run.nodes.size();
  Strings rest;
  if (count[Status::pass] > 0) rest.push_back(fmt("{} fit", count[Status::pass]));
  if (count[Status::warn] > 0) rest.push_back(fmt("{} with warnings", count[Status::warn]));
  if (count[Status::fail] > 0 && count[Status::unknown] > 0)
    rest.push_back(fmt("{} unknown", count[Status::unknown]));
  if (without_gpu > 0) rest.push_back(fmt("{} with no GPU", without_gpu));
  const std::string others = rest.empty() ? "" : fmt(" ({})", join(rest, ", "));
  if (count[Status::fail] > 0) {
    return fmt("{} of {} nodes {} not fit to train on{}", count[Status::fail], total,
               count[Status::fail] == 1 ? "is" : "are", others);
  }
  if (count[Status::unknown] > 0)
    return fmt("Cannot tell for {} of {} nodes{}", count[Status::unknown], total, others);
  if (run.verdict() > Status::warn)
    return fmt("The {} nodes share a problem that lies in no single node", total);

  const auto warned = std::ranges::count(run.nodes, Status::warn, &Node::verdict);
  const double fit = count[Status::pass] + count[Status::warn];
  const std::string warnings = warned > 0 ? fmt(" ({} with warnings)", warned) : "";
  const std::string all = total == 2 ? "Both nodes" : fmt("All {} nodes", total);
  if (fit == 0) return fmt("{} passed{}; they have no GPU, so only the hosts were checked", all, warnings);
  std::string outcome = "passed the checks that were chosen";
  if (run.selection.everything()) outcome = fit == 1 ? "is fit to train on" : "are fit to train on";
  if (without_gpu == 0) return fmt("{} {}{}{}", all, outcome, warnings, caveats(run));
  return fmt("{} of {} nodes {}, and {} {} no GPU{}{}", fit, total, outcome, without_gpu,
             without_gpu == 1 ? "has" : "have", warnings, caveats(run));
}

/// Files show only a part of a machine, so they never prove it fit.
std::string files_headline(const Run& run) {
  const Status verdict = run.verdict();
  if (verdict == Status::fail) return "These files show a fault";
  if (verdict == Status::unknown) return "These files do not tell whether all is well";
  return verdict == Status::warn ? "These files show warnings, but no fault" : "These files show no fault";
}

/// "8 × NVIDIA H100 80GB HBM3", for each model.
Strings gpu_models(const Node& node) {
  std::map<std::string_view, int> counts;
  for (const Part* gpu : node.observed.all(PartKind::gpu)) ++counts[gpu->text(metric::gpu_model)];
  Strings models;
  for (const auto& [model, count] : counts) {
    if (!model.empty()) models.push_back(fmt("{} × {}", count, printable(model)));
  }
  return models;
}

std::string shortened(const Strings& names) {
  constexpr size_t longest = 60;
  std::string folded = printable(fold_names(names), SIZE_MAX);
  if (folded.size() <= longest) return folded;
  const std::string_view start = std::string_view(folded).substr(0, folded.rfind(',', longest - 15));
  return start.size() == folded.size() ? folded : fmt("{},...", start);
}

Concern fold(const std::vector<Placed>& group) {
  Strings nodes;
  Strings components;
  bool alike = true;
  for (const auto& [node, finding] : group) {
    if (nodes.empty() || nodes.back() != node) nodes.emplace_back(node);
    if (!finding->component.empty()) components.push_back(finding->component);
    alike = alike && finding->message == group[0].finding->message;
  }
  const Finding& first = *group[0].finding;
  Concern concern{&first, shortened(nodes), shortened(components), printable(first.message)};
  if (concern.nodes.ends_with("...")) concern.nodes += fmt(" ({} nodes)", nodes.size());
  if (!alike) {
    const std::string whose =
        printable(nodes.size() > 1 ? fmt("{} {}", group[0].node, first.component) : first.component);
    concern.message = fmt("{}{}{} (and {} more like it)", whose, whose.empty() ? "" : ": ", concern.message,
                          group.size() - 1);
  }
  return concern;
}

std::string servers_headline(const Run& run) {
  const auto count = [&](Status status) { return std::ranges::count(run.nodes, status, &Node::verdict); };
  const std::string servers = count_of(run.nodes.size(), "server");
  if (const auto failed = count(Status::fail); failed > 0)
    return fmt("{} of {} failed or {} slow", failed, servers, failed == 1 ? "is" : "are");
  if (count(Status::unknown) > 0)
    return fmt("{} of {} could not be measured", count(Status::unknown), servers);
  return servers + " answered every request";
}

/// Findings of one check and cause share a line, except that a few which differ are each worth one.
void add_concerns(const std::vector<Placed>& group, bool each_alone, std::vector<Concern>& found) {
  constexpr size_t few = 4;
  if (each_alone) {
    for (const Placed& placed : group) found.push_back(fold({placed}));
    return;
  }
  std::map<std::string_view, std::vector<Placed>> by_message;
  for (const Placed& placed : group) by_message[placed.finding->message].push_back(placed);
  if (by_message.size() > few) return found.push_back(fold(group));
  for (const Placed& placed : group) {
    const std::vector<Placed>& same = by_message[placed.finding->message];
    if (same[0].finding == placed.finding) found.push_back(fold(same));
  }
}

}  // namespace

std::string headline(const Run& run) {
  if (run.diagnosis) return printable(run.diagnosis->summary);
  if (run.command == llm_bench_command) return servers_headline(run);
  if (run.command == storage_command) return storage_headline(run);
  if (!run.of_live_nodes) return files_headline(run);
  if (run.is_of_traffic()) return traffic_headline(run);
  return run.nodes.size() == 1 ? one_node_headline(run) : fleet_headline(run);
}

Strings circumstances(const Run& run) {
  if (run.diagnosis) return {};
  if (run.command == storage_command) return {duration_text(Seconds(run.seconds))};
  Strings facts;
  if (run.nodes.size() == 1) {
    facts = gpu_models(run.nodes[0]);
    if (!run.nodes[0].profile.empty()) facts.push_back("profile " + printable(run.nodes[0].profile));
  }
  if (run.of_live_nodes && !run.is_of_traffic()) facts.emplace_back(name_of(run.level));
  if (const auto& trials = run.fabric.trials; !trials.empty() && trials.back().round > 0)
    facts.insert(facts.end(), {"via " + trials.back().test, count_of(trials.back().round, "round")});
  if (!run.selection.only.empty()) facts.push_back("only " + join(run.selection.only, ","));
  if (!run.selection.skip.empty()) facts.push_back("without " + join(run.selection.skip, ","));
  if (run.injected) facts.emplace_back("errors injected");
  if (run.of_live_nodes && run.via == Backend::none) facts.push_back("as of " + iso_time(run.started));
  if (run.of_live_nodes) facts.push_back(duration_text(Seconds(run.seconds)));
  return facts;
}

std::vector<Concern> concerns(const Run& run, bool everything) {
  std::map<std::tuple<int, std::string_view, std::string_view>, std::vector<Placed>> groups;
  const auto take = [&](std::string_view node, const Finding& finding) {
    // Whoever hands over a log wants to hear of its harmless Xids too, and whoever measures of the figure.
    const bool noted = (!run.of_live_nodes || run.is_of_traffic()) && finding.status == Status::pass &&
                       !finding.cause.empty();
    const bool listed = noted || finding.is_blind_spot() || finding.cause.view() == waived_cause;
    if (!everything && finding.status <= Status::pass && !listed) return;
    groups[{-static_cast<int>(finding.status), finding.check.view(), finding.cause.view()}].push_back(
        {node, &finding});
  };
  for (const Finding& finding : run.findings)
    take(!run.of_live_nodes ? finding.source.view() : "fleet", finding);
  for (const Node& node : run.nodes) {
    for (const Finding& finding : node.findings) take(node.name, finding);
  }

  std::vector<Concern> found;
  for (const auto& [key, group] : groups) {
    constexpr size_t most_paths = 100;
    // Whoever mends a fabric needs every pair.
    add_concerns(group, everything || (std::get<1>(key) == "fabric.path" && group.size() <= most_paths),
                 found);
  }
  return found;
}

bool leaves_gpus_unknown(const Finding& finding) {
  const std::string_view check = finding.check.view();
  if (finding.status < Status::unknown || !finding.component.empty()) return false;
  return check == check_id::gpu_driver || check == check_id::host_reach ||
         (finding.status == Status::unknown && group_of(check) == "gpu");
}

std::string_view advice(const Finding& finding) {
  switch (finding.action) {
    case Action::none:
      return "";
    case Action::configure:
      return "fix the set-up";
    case Action::retest:
      return "check again";
    case Action::reset:
      return "drain, reset the GPU";
    case Action::reboot:
      return "drain, reboot";
    case Action::reseat:
      return finding.check.view().ends_with("pcie") ? "reseat the card" : "reseat or replace the cable";
    case Action::replace:
      return "drain, replace";
    default:
      return name_of(finding.action);
  }
}

}  // namespace muster::health
