// An acceptance for a person: the verdict, the stages, what needs attention, and what to do next.

#include <algorithm>

#include "health/accept/digest.hpp"
#include "health/accept/report.hpp"
#include "health/accept/schedule.hpp"
#include "health/report/report.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/table.hpp"

namespace muster::health::acceptance {
namespace {

constexpr size_t most_untested_lines = 12;

std::string tally_of(const Outcome& outcome, Stage stage) {
  constexpr std::array words{"left out", "passed", "with warnings", "not tested", "failed"};
  std::map<Status, size_t, std::greater<>> counts;
  for (const NodeResult& node : outcome.nodes) ++counts[node[stage].status];
  Strings parts;
  for (const auto& [status, count] : counts)
    parts.push_back(fmt("{} {}", count, words.at(static_cast<size_t>(status))));
  if (outcome.status_of(stage) > counts.begin()->first) parts.emplace_back("a finding of no one node");
  return join(parts, ", ");
}

void write_stages(const Outcome& outcome, TextStyle style, Output& out) {
  std::vector<Strings> rows;
  for (const Stage stage : all_stages)
    rows.push_back({std::string(name_of(stage)), tally_of(outcome, stage)});
  const Strings lines = align(rows);
  out << "\n";
  for (size_t at = 0; at < lines.size(); ++at) {
    out << painted(rows[at][0], outcome.status_of(all_stages.at(at)), style)
        << std::string_view(lines[at]).substr(rows[at][0].size()) << "\n";
  }
}

/// What is unknown is listed as not tested.
std::vector<Finding> known_troubles(const std::vector<Listed>& list) {
  std::vector<Finding> findings;
  for (const Listed& listed : list) {
    if (listed.finding.status != Status::unknown) findings.push_back(listed.finding);
  }
  return findings;
}

void write_untested(const Outcome& outcome, Output& out) {
  const std::vector<Untested> all = untested_in(outcome);
  std::vector<Strings> rows;
  for (const Untested& one : all) {
    if (rows.size() == most_untested_lines) break;
    rows.push_back({join(one.stages, ","), printable(fold_names(one.nodes), 60),
                    printable(one.what.empty() ? one.why : fmt("{}: {}", one.what, one.why))});
  }
  if (rows.empty()) return;
  out << "\nNot tested:\n";
  for (const std::string& line : align(rows)) out << "  " << line << "\n";
  if (all.size() > rows.size())
    out << fmt("  and {} more, which the report lists\n", all.size() - rows.size());
}

std::string next_step(const Outcome& outcome) {
  if (!outcome.record.round.finished) return "give the same command, with --yes, to go on";
  if (!nodes_to_retest(outcome).empty()) return "once that is fixed, give the same command with --retest";
  const auto lacks_storage = [](const NodeResult& node) {
    return node[Stage::storage].status == Status::unknown;
  };
  if (std::ranges::any_of(outcome.nodes, lacks_storage))
    return "give the same command with --storage PATH, or with --skip storage";
  return outcome.verdict() == Status::unknown ? "give the same command again, with no --skip" : "";
}

}  // namespace

void write_text_report(const Outcome& outcome, const std::string& page, bool colour, Output& out) {
  const TextStyle style{.colour = colour};
  out << painted(headline_of(outcome), outcome.verdict(), style) << "\n";
  write_stages(outcome, style, out);
  Run troubles{.of_live_nodes = true, .findings = known_troubles(shared_findings_of(outcome))};
  for (const NodeResult& node : outcome.nodes)
    troubles.nodes.push_back({.name = node.name, .findings = known_troubles(findings_of(node))});
  write_concerns(troubles, style, out);
  write_untested(outcome, out);
  out << "\nReport: " << printable(page) << "\n";
  if (const std::string next = next_step(outcome); !next.empty()) out << "Next: " << next << "\n";
}

}  // namespace muster::health::acceptance
