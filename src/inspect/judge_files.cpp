#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "formats/evidence.hpp"
#include "inspect/inspect.hpp"
#include "judge/judge.hpp"

namespace muster {
namespace {

/// A saved run was judged with things that its file lacks, such as its own profile. What it found then
/// stands, unless the rules say as much now.
void keep_what_was_found(const std::vector<Finding>& saved, const Selection& selection,
                         std::vector<Finding>& findings) {
  for (const Finding& old : saved) {
    const bool repeated = std::ranges::any_of(findings, [&](const Finding& fresh) {
      return fresh.check == old.check && fresh.component == old.component && fresh.status >= old.status;
    });
    if (old.status > Status::pass && !repeated && selection.wants(old.check.view())) findings.push_back(old);
  }
}

}  // namespace

Run judge_files(const Strings& paths, const InspectOptions& options) {
  Run run = start_run("judge");
  run.selection = options.request.selection;
  run.strict = options.strict;
  const double start = steady_seconds();

  Strings origins;
  Strings problems;
  std::vector<std::vector<Finding>> saved;
  for (const std::string& path : paths) {
    try {
      Evidence evidence = read_evidence(path);
      run.injected = run.injected || evidence.injected;
      if (paths.size() == 1 && evidence.level) {
        run.level = *evidence.level;
        run.of_live_nodes = true;
        if (evidence.started > 0) run.started = evidence.started;
        run.seconds = evidence.seconds;
        if (run.selection.everything()) run.selection = evidence.selection;
      }
      std::ranges::move(evidence.findings, std::back_inserter(run.findings));
      for (Node& node : evidence.nodes) {
        origins.push_back(path == "-" ? "stdin" : printable(path));
        saved.push_back(std::move(node.findings));
        run.nodes.push_back(std::move(node));
      }
    } catch (const InputError& error) {
      problems.emplace_back(error.what());
    }
  }
  if (!problems.empty()) throw InputError(join(problems, "\n"));

  judge_run(run, options.standards);
  for (size_t i = 0; i < run.nodes.size(); ++i) {
    Node& node = run.nodes[i];
    if (!options.standards.forced) keep_what_was_found(saved[i], run.selection, node.findings);
    if (!node.name.empty()) continue;
    for (Finding& finding : node.findings) {
      finding.source = origins[i];
      run.findings.push_back(std::move(finding));
    }
  }
  std::erase_if(run.nodes, [](const Node& node) { return node.name.empty(); });
  if (!run.of_live_nodes) run.seconds = steady_seconds() - start;
  return run;
}

}  // namespace muster
