// Why a job failed: its diagnosis, beside the scheduler's account, the log and the nodes' findings.

#include <nlohmann/json.hpp>

#include "health/parsers/job/signatures.hpp"
#include "mcp/job_logs.hpp"
#include "mcp/node_evidence.hpp"
#include "mcp/own_commands.hpp"
#include "util/format.hpp"

namespace muster::mcp {
namespace {

using cluster::JobPart;
using cluster::JobRecord;

/// The scheduler's words that show this failure; empty if none do.
std::string scheduler_clue(const health::JobSignature& signature, const JobRecord& job) {
  std::string state(trim(job.account.state + " " + job.reason));
  for (const std::string& sign : signature.states) {
    if (contains(state, sign)) return state;
    for (const JobPart& part : job.parts) {
      if (part.state.starts_with(sign) || contains(part.detail, sign))
        return printable(fmt("{}: {} {}", part.name, part.state, part.detail), 300);
    }
  }
  return "";
}

/// One for each cause, and causes before their consequences.
Json clues_of(const JobRecord& job, const std::vector<JobLog>& logs) {
  Json clues = Json::array();
  std::set<std::string> causes;
  const auto add = [&](const auto& sign, const std::string& source, const std::string& line) {
    if (line.empty() || !causes.insert(sign.cause).second) return;
    clues.push_back({{"cause", sign.cause}, {"meaning", sign.meaning}, {"source", source}, {"line", line}});
  };
  for (const health::JobSignature& signature : health::job_signatures()) {
    add(signature, "scheduler", scheduler_clue(signature, job));
    for (const JobLog& log : logs) {
      for (const TrainingError& clue : log.clues) {
        if (clue.cause == signature.cause && clue.meaning == signature.meaning)
          add(clue, log.source, printable(clue.message, 400));
      }
    }
  }
  return clues;
}

/// What muster may do to the job and its nodes. It is given the logs that may be read, and looks for no
/// others.
Strings diagnose_arguments(const ServerSettings& settings, const Json& arguments, const JobRecord& job,
                           const std::vector<JobLog>& logs) {
  const bool is_slurm = arguments["via"] == "slurm";
  Strings command =
      Strings{"diagnose", "--job=" + name_at(arguments, "job"), "--watch=20s", "--format=json"} +
      where_options(settings, arguments);
  if (is_slurm) command.emplace_back("--no-logs");
  if (!settings.allows("load")) command.emplace_back("--passive");
  if (!arguments.value("check_now", true)) {
    command.emplace_back("--no-nodes");
  } else if (is_slurm && job.account.phase != SchedulerAccount::Phase::running) {
    // Through Slurm, that would take a job of muster's own.
    command.emplace_back("--ssh");
  }
  for (const JobLog& log : logs) {
    if (!log.admitted_path.empty() && !log.tail.empty()) command.push_back(log.admitted_path);
  }
  return command;
}

/// Null, with a gap, if muster gives none.
Json diagnosed_run(ToolCall& call, const Json& arguments, JobRecord& job,
                   const std::vector<JobLog>& logs) try {
  return ask_muster(call, diagnose_arguments(call.settings(), arguments, job, logs)).printed;
} catch (const std::runtime_error& error) {
  job.gaps.push_back(fmt("the diagnosis: {}", error.what()));
  return nullptr;
}

/// Without the list of every rank, which would crowd out the rest.
Json diagnosis_in(const Json& run) {
  Json diagnosis = member(run, "diagnosis");
  if (!diagnosis.is_object()) return nullptr;
  diagnosis.erase("ranks");
  diagnosis.update({{"run", string_in(run, "id")}, {"culprits", elements(run, "culprits")}});
  return diagnosis;
}

std::vector<JobLog> logs_of(ToolCall& call, const Json& arguments, JobRecord& job) {
  std::vector<JobLog> logs = read_container_logs(call, job);
  const std::string named = arguments["via"] == "slurm" ? string_in(arguments, "log") : "";
  for (const std::string& path : named.empty() ? job.log_files : Strings{named})
    logs.push_back(read_job_file(call, path));
  for (const JobLog& log : logs) {
    if (!log.error.empty()) job.gaps.push_back("the log: " + log.error);
  }
  return logs;
}

Json log_entries(const std::vector<JobLog>& logs) {
  Json entries = Json::array();
  for (const JobLog& log : logs)
    entries.push_back({{"source", log.source}, {"tail", log.tail}, {"error", text_or_null(log.error)}});
  return entries;
}

Json part_entries(const JobRecord& job) {
  Json entries = Json::array();
  for (const JobPart& p : job.parts) {
    entries.push_back({{"name", p.name},
                       {"state", p.state},
                       {"exit_code", p.exit_code},
                       {"nodes", p.nodes},
                       {"detail", p.detail}});
  }
  return entries;
}

std::string time_if_known(double seconds) { return seconds > 0 ? iso_time(seconds) : ""; }

/// Says what was seen. A fault on a node is not called the cause, since it may have come later.
std::string summary_of(const std::string& id, const JobRecord& job, const Json& diagnosis, const Json& clues,
                       const Json& findings) {
  std::string text = fmt("Job {} is {}", id, job.account.state);
  if (!job.reason.empty()) text += fmt(" ({})", printable(job.reason, 200));
  if (!job.exit_code.empty()) text += ", with exit code " + job.exit_code;
  text += clues.empty()
              ? ". No known sign of failure was found."
              : fmt(". Sign of {}: {}", string_in(clues[0], "cause"), string_in(clues[0], "meaning"));
  if (!diagnosis.is_null()) text += fmt(" Diagnosis: {}.", string_in(diagnosis, "summary"));
  Strings faulty;
  for (const Json& finding : findings) {
    if (finding["status"] == "fail") faulty.push_back(string_in(finding, "node"));
  }
  if (!faulty.empty()) {
    text += fmt(" muster found faults on {}; at {}, {}: {}.", printable(fold_names(faulty), 200),
                string_in(findings[0], "checked"), string_in(findings[0], "check"),
                string_in(findings[0], "message"));
  }
  return job.gaps.empty() ? text : text + " Some evidence is missing; see gaps.";
}

}  // namespace

Json tools::explain_job(ToolCall& call, const Json& arguments) {
  const std::string id = name_at(arguments, "job");
  const std::string scheduler = arguments.value("scheduler", cluster::is_slurm_job_id(id) ? "slurm" : "kube");
  const bool is_slurm = scheduler == "slurm";
  if (is_slurm && !cluster::is_slurm_job_id(id))
    throw InputError(
        fmt("'{}' is not a Slurm job id, such as 1234 or 1234_7; for Kubernetes, set scheduler", id));
  Json asked = arguments;
  asked["via"] = scheduler;
  const std::string name_space = asked.contains("namespace") ? name_at(asked, "namespace") : "";

  call.stage("Asking the scheduler about job " + id);
  const cluster::SchedulerQuery ask = query_through(call);
  JobRecord job =
      is_slurm ? cluster::find_slurm_record(ask, id) : cluster::find_kube_record(ask, id, name_space);
  const Strings events = is_slurm ? Strings() : cluster::kube_warnings(ask, job);
  const std::vector<JobLog> logs = logs_of(call, asked, job);
  const Json clues = clues_of(job, logs);

  NodeEvidence nodes(call, job);
  const bool has_nodes = !job.account.nodes.empty();
  if (has_nodes) nodes.recall(scheduler);
  const Json run = diagnosed_run(call, asked, job, logs);
  nodes.take(run);
  if (has_nodes && elements(run, "nodes").empty() && asked.value("check_now", is_slurm)) nodes.check_now();
  if (const Strings names = nodes.unjudged(); !names.empty())
    job.gaps.push_back("muster has no verdict on " + fold_names(names));

  const Json findings = nodes.findings();
  const Json diagnosis = diagnosis_in(run);
  return {{"job", id},
          {"scheduler", scheduler},
          {"name", job.name},
          {"state", job.account.state},
          {"reason", job.reason},
          {"exit_code", job.exit_code},
          {"started", time_if_known(job.account.started)},
          {"ended", time_if_known(job.account.ended)},
          {"nodes", fold_names(job.account.nodes)},
          {"summary", summary_of(id, job, diagnosis, clues, findings)},
          {"diagnosis", diagnosis},
          {"clues", clues},
          {"findings", findings},
          {"held_nodes", nodes.held()},
          {"parts", part_entries(job)},
          {"events", events},
          {"logs", log_entries(logs)},
          {"gaps", job.gaps}};
}

}  // namespace muster::mcp
