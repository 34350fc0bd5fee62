// A Slurm job's record, from the accounting and the controller. Either will do.

#include <cmath>

#include "cluster/slurm/job_fields.hpp"
#include "cluster/slurm/nodes.hpp"
#include "util/files.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"

namespace muster::cluster {
namespace {

using JobPhase = SchedulerAccount::Phase;

/// By the states in squeue(1).
JobPhase slurm_phase(std::string_view state, std::string_view exit_code) {
  const auto among = [&](const Strings& states) { return contains(states, before(state, " ")); };
  if (among({"RUNNING", "RESIZING", "SIGNALING"})) return JobPhase::running;
  if (among({"PENDING", "CONFIGURING", "RESV_DEL_HOLD"}) || state.starts_with("REQUEUE"))
    return JobPhase::pending;
  if (among({"COMPLETED"})) return JobPhase::completed;
  if (among({"FAILED", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "SPECIAL_EXIT"})) return JobPhase::failed;
  // While a job is cleared away, its state does not say how it ended.
  const bool exited_badly = among({"COMPLETING", "STAGE_OUT"}) && !exit_code.starts_with("0:");
  return exited_badly ? JobPhase::failed : JobPhase::stopped;
}

bool is_step(SlurmFields& row) { return contains(row["JobID"], "."); }

/// An array's own id is also that of its last task, which means only itself by it.
SlurmFields main_row(std::vector<SlurmFields>& rows, const std::string& id) {
  const bool is_ours = environment("SLURM_JOB_ID") == id;
  for (SlurmFields& row : rows) {
    const bool sound = contains(Strings{"COMPLETED", "RUNNING", "PENDING"}, row["State"]);
    if (is_ours ? row["JobIDRaw"] == id : !sound && !is_step(row)) return row;
  }
  const auto running =
      std::ranges::find_if(rows, [](SlurmFields& row) { return row["State"] == "RUNNING" && !is_step(row); });
  return running == rows.end() ? rows[0] : *running;
}

Strings nodes_in_list(const std::string& list) {
  return list.starts_with("None") || list == "(null)" ? Strings() : expand_names(list);
}

/// Empty unless it is certain.
std::string failed_node(const SchedulerQuery& ask, SlurmFields& job, const SchedulerAccount& account) {
  if (account.nodes.size() == 1) return account.nodes[0];
  // Slurm records it from 23.02 on.
  if (!job.contains("FailedNode")) {
    if (auto rows = accounted(ask, job["JobIDRaw"], {"FailedNode"})) job.merge(rows->front());
  }
  if (contains(account.nodes, job["FailedNode"])) return job["FailedNode"];
  // The controller ends a node's jobs as it sets the node down, so the two times are the same.
  Strings down;
  for (const SlurmNode& node : parse_sinfo(ask(sinfo_command()).value_or(""))) {
    if (node.held && std::abs(node.since - account.ended) <= 2 && contains(account.nodes, node.name))
      down.push_back(node.name);
  }
  return down.size() == 1 ? down[0] : "";
}

/// The job's last step, if it ran out of memory. The job has outlived any earlier one.
std::optional<SchedulerAccount::Failure> step_out_of_memory(std::vector<SlurmFields>& rows,
                                                            const std::string& job) {
  const auto last = std::find_if(rows.rbegin(), rows.rend(), [&](SlurmFields& row) {
    return before(row["JobID"], ".") == job && parse_integer(after(row["JobID"], ".")) &&
           row["JobName"] != "muster";
  });
  if (last == rows.rend() || (*last)["State"] != "OUT_OF_MEMORY") return std::nullopt;
  const Strings nodes = nodes_in_list((*last)["NodeList"]);
  return SchedulerAccount::Failure{.node = nodes.size() == 1 ? nodes[0] : "",
                                   .detail = fmt("step {} is OUT_OF_MEMORY", (*last)["JobID"])};
}

void add_slurm_failures(const SchedulerQuery& ask, SlurmFields& job, std::vector<SlurmFields>& rows,
                        SchedulerAccount& account) {
  if (account.phase != JobPhase::failed && account.phase != JobPhase::stopped) return;
  const std::string& state = account.state;
  if (const auto step = step_out_of_memory(rows, job["JobID"])) {
    account.failures.push_back(*step);
    if (state == "OUT_OF_MEMORY") return;
  }
  SchedulerAccount::Failure failure{.detail = "the job is " + state, .time = account.ended};
  if (state == "NODE_FAIL" || state == "BOOT_FAIL") failure.node = failed_node(ask, job, account);
  if (state == "OUT_OF_MEMORY" && account.nodes.size() == 1) failure.node = account.nodes[0];
  account.failures.push_back(failure);
}

SchedulerAccount slurm_account(SlurmFields& job) {
  SchedulerAccount account{.phase = slurm_phase(job["State"], job["ExitCode"]),
                           .state = printable(job["State"]),
                           .nodes = nodes_in_list(job["NodeList"])};
  // For a job that waits or runs, the controller gives the times that it expects.
  if (account.phase == JobPhase::pending) return account;
  account.started = parse_iso_time(job["Start"]).value_or(0);
  const double end = parse_iso_time(job["End"]).value_or(0);
  if (account.phase != JobPhase::running && account.state != "SUSPENDED" && account.state != "STOPPED")
    account.ended = end;
  return account;
}

/// The accounting lags behind the controller, but only it says who cancelled a job, and how one that is being
/// cleared away has ended.
SlurmFields merged_record(SlurmFields live, SlurmFields stored) {
  const bool is_ending = live["State"] == "COMPLETING" && !stored["State"].empty() &&
                         slurm_phase(stored["State"], "0:0") > JobPhase::running;
  if (live["State"].empty() || is_ending || stored["State"].starts_with("CANCELLED")) {
    live.erase("State");
    live.erase("NodeList");
  }
  live.merge(stored);
  return live;
}

}  // namespace

bool is_slurm_job_id(std::string_view text) {
  return !text.empty() && is_digit(text[0]) && text.find_first_not_of("0123456789_+") == std::string::npos;
}

JobRecord find_slurm_record(const SchedulerQuery& ask, const std::string& id) {
  if (!is_slurm_job_id(id))
    throw InputError(fmt("'{}' is not a Slurm job id, such as 1234 or 1234_7", printable(id, 80)));
  const auto accounting = accounted(ask, id,
                                    {"JobID", "JobIDRaw", "State", "ExitCode", "Start", "End", "NodeList",
                                     "MaxRSS", "User", "UID", "GID", "WorkDir", "JobName"});
  std::vector<SlurmFields> rows = accounting.value_or(std::vector<SlurmFields>());
  SlurmFields stored = rows.empty() ? SlurmFields() : main_row(rows, id);
  auto live = remembered(ask, rows.empty() || contains(stored["JobID"], "[") ? id : stored["JobID"]);
  if (!accounting && !live) {
    const std::string message =
        fmt("cannot find job {}. sacct: {}. scontrol: {}", id, accounting.error(), live.error());
    if (contains(live.error(), "Invalid job id")) throw InputError(message);
    throw SchedulerUnavailable(message);
  }
  SlurmFields fields = merged_record(live ? main_row(*live, id) : SlurmFields(), std::move(stored));

  JobRecord job{.name = fields["JobName"],
                .account = slurm_account(fields),
                .reason = fields["Reason"] == "None" ? "" : fields["Reason"],
                .exit_code = fields["ExitCode"],
                .id = fields["JobIDRaw"],
                .user = fields["User"],
                .user_id = fields["UID"],
                .group_id = fields["GID"],
                .folder = fields["WorkDir"]};
  if (!accounting) job.gaps.push_back("no accounting: " + accounting.error());
  for (SlurmFields& row : rows) {
    job.parts.push_back({row["JobID"], row["State"], row["ExitCode"], row["NodeList"],
                         row["JobName"] + (row["MaxRSS"].empty() ? "" : ", MaxRSS " + row["MaxRSS"])});
  }
  add_slurm_failures(ask, fields, rows, job.account);
  // A job that was requeued has the log of its last start.
  const Strings& nodes = job.account.nodes;
  if (!nodes.empty() || parse_integer(fields["Restarts"]) > 0)
    job.log_files = log_files_of(ask, fields, nodes.empty() ? "" : nodes[0]);
  return job;
}

}  // namespace muster::cluster
