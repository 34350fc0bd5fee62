// muster judge: gathers what files say, and applies the rules to it.

#include <algorithm>

#include "health/check/check.hpp"
#include "health/check/folder_search.hpp"
#include "health/check/saved_runs.hpp"
#include "health/parsers/file_set.hpp"
#include "health/rules/job/training.hpp"
#include "health/rules/judge.hpp"
#include "health/rules/network/cabling.hpp"
#include "health/rules/trials.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

void add_cabling_findings(Topology& fabric, const std::string& origin, std::vector<Finding>& findings) {
  const size_t before = findings.size();
  for (const CablingFinding& found : review_cabling(fabric)) {
    Finding& finding = findings.emplace_back(static_cast<const Finding&>(found));
    if (!found.node.empty()) finding.component = fmt("{} {}", found.node, found.component);
  }
  for (const std::string& gap : fabric.unseen) {
    findings.push_back({.check = link_check,
                        .status = Status::unknown,
                        .cause = name_of(GapReason::failed),
                        .action = Action::retest,
                        .message = gap});
  }
  if (findings.size() == before)
    findings.push_back(
        {.check = link_check, .message = "no cable is slower than the others at its level, or out of place"});
  for (size_t at = before; at < findings.size(); ++at) findings[at].source = origin;
}

class Pile {
 public:
  explicit Pile(const InspectOptions& options) : standards_(options.standards) {
    run_.selection = options.request.selection;
    run_.strict = options.strict;
  }

  void add(const std::string& path, bool alone) {
    try {
      const size_t before = files_;
      if (is_folder(path)) {
        add_folder(Path(path));
      } else if (TextInput input(path, TextInput::Archives::allowed); input.is_archive()) {
        FileSet files;
        files.add_archive(input);
        take_all(files.finish(), alone);
      } else {
        take(read_evidence(input, path), path == "-" ? "stdin" : printable(path), alone);
      }
      if (files_ == before) throw InputError(printable(path) + " holds no file that muster reads");
    } catch (const InputError& error) {
      problems_.emplace_back(error.what());
    }
  }

  Run judge() {
    if (!problems_.empty()) throw InputError(join(problems_, "\n"));
    judge_run(run_, standards_);
    for (size_t i = 0; i < run_.nodes.size(); ++i) {
      Node& node = run_.nodes[i];
      if (!standards_.forced) keep_what_was_found(saved_[i], run_.selection, node.findings);
      if (!node.name.empty()) continue;
      for (Finding& finding : node.findings) {
        finding.source = origins_[i];
        run_.findings.push_back(std::move(finding));
      }
    }
    std::erase_if(run_.nodes, [](const Node& node) { return node.name.empty(); });
    if (run_.selection.touches("fabric")) judge_sweeps(run_, standards_);
    std::ranges::move(settled_.nodes, std::back_inserter(run_.nodes));
    if (run_.fabric.trials.empty()) run_.fabric = std::move(settled_.fabric);
    if (!run_.of_live_nodes) run_.seconds = time_since(start_).count();
    add_saved_runs(std::move(several_saved_), standards_, run_);
    return std::move(run_);
  }

 private:
  /// A file that cannot be read may hide a fault, so it makes the run unknown.
  void add_folder(const Path& folder) {
    FileSet files;
    for (const Result<Path>& file : search_.files_under(folder)) {
      if (file) {
        files.add(file->str(),
                  [&] { return std::make_unique<TextInput>(file->str(), TextInput::Archives::allowed); });
      } else {
        note_file(file.error().subject, Status::unknown, file.error().message());
      }
    }
    take_all(files.finish(), false);
  }

  /// Folders and archives hold notes and plots too, which are only listed.
  void take_all(std::vector<FileRead> files, bool alone) {
    for (FileRead& file : files) {
      const std::string name = lower(base_name(file.path));
      if (file.outcome == FileRead::Outcome::read) {
        take(std::move(file.evidence), printable(file.path), alone && files.size() == 1);
      } else if (file.outcome == FileRead::Outcome::other_kind) {
        // A job that died before it printed anything of a known kind leaves such a log.
        const bool is_log = contains(name, ".log") || name.ends_with(".out");
        note_file(file.path, is_log ? Status::unknown : Status::skip, file.error);
      } else {
        note_file(file.path, name.starts_with("readme") ? Status::skip : Status::unknown, file.error);
      }
    }
  }

  void note_file(const std::string& path, Status status, std::string_view message) {
    if (status == Status::unknown) ++files_;
    run_.findings.push_back({.check = "host.file",
                             .status = status,
                             .cause = name_of(GapReason::unavailable),
                             .message = std::string(message),
                             .source = printable(path)});
  }

  /// Whoever has left the kernel's log out of the checks does not miss it.
  void excuse_missing_kernel_log(Node& node) const {
    if (run_.selection.wants(check_id::kernel_log)) return;
    for (Gap& gap : node.observed.gaps) {
      if (gap.check == check_id::kernel_log) gap.reason = GapReason::unavailable;
    }
  }

  void judge_what_is_of_no_node(Evidence& evidence, const std::string& origin) const {
    if (evidence.training) {
      for (Finding& finding : judge_training(*evidence.training).findings) {
        if (run_.selection.wants(finding.check.view())) evidence.findings.push_back(std::move(finding));
      }
    }
    for (Topology& fabric : evidence.topologies) {
      if (run_.selection.touches("fabric")) add_cabling_findings(fabric, origin, evidence.findings);
    }
  }

  void take(Evidence evidence, const std::string& origin, bool alone) {
    ++files_;
    run_.injected = run_.injected || evidence.injected;
    if (!alone && (evidence.level || evidence.started > 0))
      return several_saved_.push_back(std::move(evidence));
    if (evidence.started > 0) run_.started = evidence.started;
    const bool of_traffic = Run{.command = evidence.command}.is_of_traffic();
    if (evidence.level) {
      run_.level = *evidence.level;
      run_.of_live_nodes = true;
      run_.seconds = evidence.seconds;
      if (run_.selection.everything()) run_.selection = evidence.selection;
      if (of_traffic) run_.command = evidence.command;
    }
    judge_what_is_of_no_node(evidence, origin);
    std::ranges::move(evidence.findings, std::back_inserter(run_.findings));
    if (stands_as_it_is(evidence)) {
      std::ranges::move(evidence.nodes, std::back_inserter(settled_.nodes));
      if (!alone) return;
      settled_.fabric = std::move(evidence.fabric);
      run_.diagnosis = std::move(evidence.diagnosis);
      return;
    }
    for (Trial& trial : evidence.fabric.trials) {
      trial.source = origin;
      run_.fabric.trials.push_back(std::move(trial));
    }
    for (Node& node : evidence.nodes) {
      if (!evidence.level) excuse_missing_kernel_log(node);
      origins_.push_back(origin);
      // Only what needed attention is kept, and the passes of a large run take much memory.
      std::erase_if(node.findings, [](const Finding& finding) { return finding.status <= Status::pass; });
      node.findings.shrink_to_fit();
      saved_.push_back(std::move(node.findings));
      run_.nodes.push_back(std::move(node));
    }
  }

  const Standards& standards_;
  Run run_ = start_run("judge");
  Instant start_ = steady_now();
  /// For each of the run's nodes: its file, and what a saved run found.
  Strings origins_;
  std::vector<std::vector<Finding>> saved_;
  Evidence settled_;
  /// Saved runs that were given beside other files.
  std::vector<Evidence> several_saved_;
  Strings problems_;
  size_t files_ = 0;
  FolderSearch search_;
};

}  // namespace

Run judge_files(const Strings& paths, const InspectOptions& options) {
  Pile pile(options);
  for (const std::string& path : paths) pile.add(path, paths.size() == 1);
  return pile.judge();
}

}  // namespace muster::health
