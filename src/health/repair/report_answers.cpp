#include "health/repair/report_answers.hpp"

#include <algorithm>
#include <set>

#include "health/check/journal_exchange.hpp"
#include "health/repair/acting.hpp"
#include "util/console.hpp"
#include "util/enum_names.hpp"
#include "util/format.hpp"
#include "util/parallel.hpp"

namespace muster::health {
namespace {

/// Azure waits this long for the VM of a reported host to be deallocated.
constexpr Seconds report_lifetime = 30 * 24h;
constexpr size_t questions_at_once = 8;

std::vector<AnsweredReport> latest_reports(History& history, const Strings& nodes) {
  const double since = nodes.empty() ? wall_seconds() - report_lifetime.count() : 0;
  std::vector<AnsweredReport> reports;
  std::set<std::string> seen;
  std::set<std::string> unreported(nodes.begin(), nodes.end());
  for (const RecordedAction& action : history.actions({.since = since, .nodes = nodes})) {
    if (action.action != "report" || !seen.insert(action.node).second) continue;
    unreported.erase(action.node);
    unreported.erase(std::string(before(action.node, ".")));
    reports.push_back({action.node,
                       action.time,
                       ReportAddress::find_in(action.detail),
                       {.detail = "the history lacks this report's id; send it again"}});
  }
  for (const std::string& node : unreported)
    reports.push_back({.node = node, .answer = {.detail = "the history holds no report of this node"}});
  std::ranges::sort(reports, natural_less, &AnsweredReport::node);
  return reports;
}

void poll_for_answers(std::vector<AnsweredReport>& reports, Seconds wait) {
  const auto is_open = [](const AnsweredReport& report) {
    return report.address && !report.answer.is_final();
  };
  bool has_told = wait == 0s;
  const auto ask_all = [&] {
    at_once(reports.size(), questions_at_once, [&](size_t index) {
      if (is_open(reports[index])) reports[index].answer = ask_for_answer(*reports[index].address);
    });
    const auto open = std::ranges::count_if(reports, is_open);
    if (open > 0 && !std::exchange(has_told, true))
      tell(fmt("Waiting up to {} for Azure to answer {}.\n", duration_text(wait), count_of(open, "report")));
    return open == 0;
  };
  wait_until(ask_all, wait, {1s, 1min});
}

}  // namespace

std::vector<AnsweredReport> answers_to_reports(const cluster::TargetArguments& arguments, Seconds wait) {
  const auto history = open_cluster_history(cluster::Targets(arguments));
  std::vector<AnsweredReport> reports = latest_reports(*history, named_by_hand(arguments));
  poll_for_answers(reports, wait);
  return reports;
}

int follow_sent_reports(const ActionOptions& actions, Seconds wait) {
  std::vector<AnsweredReport> reports;
  for (size_t index = 0; index < actions.log->plan.size(); ++index) {
    const cluster::Step& step = actions.log->plan[index];
    if (actions.log->results[index].state == cluster::StepResult::State::done)
      reports.push_back({step.subject, wall_seconds(), ReportAddress::find_in(step.detail)});
  }
  if (reports.empty()) return 0;
  if (wait == 0s) {
    actions.say("To see Azure's answer: muster nodes report --status\n");
    return 0;
  }
  poll_for_answers(reports, wait);
  for (const auto& [node, sent, address, answer] : reports)
    actions.say(fmt("{}: {}: {}\n", printable(node), name_of(answer.state), answer.detail));
  return exit_code_of(reports);
}

Listing list_answers(const std::vector<AnsweredReport>& reports) {
  Listing listing{"reports", {"node", "sent", "state", "code", "detail"}, {}};
  for (const auto& [node, sent, address, answer] : reports)
    listing.rows.push_back({node, sent > 0 ? iso_time(sent) : "", std::string(name_of(answer.state)),
                            answer.code, answer.detail});
  return listing;
}

int exit_code_of(const std::vector<AnsweredReport>& reports) {
  const auto count = [&](ReportAnswer::State state) {
    return std::ranges::count_if(reports,
                                 [&](const AnsweredReport& one) { return one.answer.state == state; });
  };
  if (count(ReportAnswer::State::rejected) > 0) return 1;
  return !reports.empty() && count(ReportAnswer::State::accepted) == std::ssize(reports) ? 0 : 3;
}

}  // namespace muster::health
