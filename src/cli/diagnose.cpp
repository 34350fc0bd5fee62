// muster diagnose

#include "health/diagnose/diagnose.hpp"

#include "cli/options/checks.hpp"

namespace muster::cli {
namespace {

struct DiagnoseArguments {
  health::DiagnoseOptions diagnose;
  cluster::TargetArguments targets;
  ProbeArguments probe;
  ReportArguments report;

  Options options() {
    return Options{{"PATH", "", "Logs, flight-recorder dumps and RAS reports, as files or folders",
                    &diagnose.paths},
                   {"--job", "ID",
                    "The job: a Slurm id, the name of a Job, JobSet or PyTorchJob, or one of several that "
                    "run on the machines",
                    &diagnose.job},
                   {"--here", "",
                    "Look at the training processes on this machine (the default without a job or a PATH)",
                    &diagnose.here},
                   {"--passive", "", "Never ask the job for dumps or a RAS report", &diagnose.passive},
                   {"--watch", "TIME", "Watch a running job for at most this long (default: 45s)",
                    duration_in(diagnose.longest_watch, 1s, 10min)},
                   {"--no-nodes", "",
                    "With --job: contact no node, and use only the scheduler, the logs and the history",
                    &diagnose.no_nodes},
                   {"--no-logs", "", "Read only the logs that are given as PATHs", &diagnose.no_logs},
                   {"--ssh", "", "With a Slurm job: reach its nodes over SSH, not through Slurm",
                    &diagnose.over_ssh}} +
           job_target_options(targets) + probe.passive_options() + report.options();
  }

  int run() const {
    cluster::TargetArguments wanted = targets;
    if (!diagnose.here) wanted.job = diagnose.job;
    const cluster::Targets nodes(wanted);
    const health::InspectOptions checks = probe.inspect_options(Level::quick, nodes);
    const auto output = report.open();
    return output->deliver(health::diagnose_job(diagnose, checks, nodes));
  }
};

}  // namespace

Command diagnose_command() {
  return make_command<DiagnoseArguments>(
      "diagnose", "Name the rank, the node and the cause of a hung, dead or slow job",
      {"muster diagnose --job 4711", "muster diagnose --kube --job llama-70b",
       "muster diagnose --hosts 'gpu[01-04]'", "muster diagnose slurm-4711.out ~/.cache/torch/"});
}

}  // namespace muster::cli
