// What Azure has answered to the Guest Health Reports in the history.
#pragma once

#include "cluster/targets.hpp"
#include "health/repair/azure_impact.hpp"
#include "health/repair/drain.hpp"

namespace muster::health {

struct AnsweredReport {
  std::string node;
  /// Zero for a node that has not been reported.
  double sent = 0;
  /// None if the history does not have it.
  std::optional<ReportAddress> address;
  ReportAnswer answer;
};

/// Asks about the latest report of each node that the command line names; with none, of each node that any
/// operator has reported in the last 30 days. Asks again until every answer is final, or `wait` has passed.
std::vector<AnsweredReport> answers_to_reports(const cluster::TargetArguments& arguments, Seconds wait);
/// For the reports in `actions.log` that were sent: says how to ask for their answers, or with a `wait`,
/// waits for those and shows them. Gives the exit code.
int follow_sent_reports(const ActionOptions& actions, Seconds wait);

Listing list_answers(const std::vector<AnsweredReport>& reports);
/// 0 if Azure has accepted them all, 1 if it has rejected one, and otherwise 3.
int exit_code_of(const std::vector<AnsweredReport>& reports);

}  // namespace muster::health
