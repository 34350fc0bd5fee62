// muster nodes drain, repair, resume and report

#include "cli/node_actions.hpp"

#include "cli/options/checks.hpp"
#include "health/repair/acting.hpp"
#include "health/repair/evidence_bundle.hpp"
#include "health/repair/node_list.hpp"
#include "health/repair/repair.hpp"
#include "health/repair/report_answers.hpp"
#include "util/host_list.hpp"
#include "util/interrupt.hpp"

namespace muster::cli {
namespace {

constexpr const char* usual_evidence_folder = "muster-evidence";

/// What every such command takes.
struct NodeActionArguments {
  bool yes = false;
  cluster::TargetArguments targets;
  OutputArguments output;

  Options options() {
    return Options{{"--yes", "", "Carry out the plan; without it, the plan is only shown", &yes}} +
           target_options(targets) + output.options();
  }

  /// Reports what became of each step, even if the work ends in an error other than bad usage.
  int act(const health::NodeWork& work) const {
    output.try_file();
    health::StepLog log;
    try {
      const bool refused =
          health::act_on_nodes(targets, work, {.yes = yes, .say = output.plan_sink(), .log = &log});
      output.deliver_steps(log.plan, log.results, yes);
      return refused ? 1 : 0;
    } catch (const InputError&) {
      throw;
    } catch (const std::runtime_error&) {
      output.deliver_steps(log.plan, log.results, yes);
      throw;
    }
  }
};

Option stored_run_option(std::string& name) {
  return {"--run", "RUN", "Act on this stored run (default: last)", &name};
}
Option evidence_option(std::string& folder) {
  return {"--into", "DIR", fmt("Write the evidence into this folder (default: {})", usual_evidence_folder),
          &folder};
}
std::string or_last(const std::string& run_name) { return run_name.empty() ? "last" : run_name; }

/// How nodes are retested after a reset or a reboot.
struct RetestArguments {
  Seconds wait = 1h;
  Seconds burn = 2min;
  std::optional<Carrier> carrier;
  std::string interface;
  Traffic traffic{.duration = 1s, .max_bytes = 512 << 20};
  TrafficArguments shared;

  Options options() {
    return {
        {"--wait", "TIME", "How long a reboot may take, including the wait for running jobs (default: 1h)",
         duration_in(wait, 1s, 1e6s)},
        {"--duration", "TIME", "How long the retest burns the GPUs (default: 2m)",
         duration_in(burn, 1s, 24h)},
        {"--via", "CARRIER", "Retest the fabric with nccl, verbs or tcp, as in `muster fabric`",
         choice_of<Carrier>(carrier)},
        {"--interface", "NAME", "With --via tcp: use this interface (default: that of the default route)",
         &interface},
        {"--size", "SIZE", "The size of NCCL's messages (default: 512M)",
         size_in(traffic.max_bytes, 1, 0x1p40)},
        {"--env", "NAME=VALUE", "Set this NCCL variable, overriding the profile and the node's environment",
         &shared.environment}};
  }

  health::RepairOptions repair_options(const cluster::Targets& nodes) const {
    health::InspectOptions inspect = shared.probe.inspect_options(Level::deep, nodes);
    inspect.request.burn_duration = std::chrono::round<std::chrono::seconds>(burn);
    return {.retest = {std::move(inspect), shared.fabric_options(nodes, traffic, carrier, interface)},
            .wait = wait};
  }
};

struct DrainArguments {
  NodeActionArguments common;
  std::string run_name;
  std::string reason;
  std::optional<double> percent;
  bool reboot = false;
  RetestArguments retest;

  Options options() {
    return Options{stored_run_option(run_name),
                   {"--reason", "TEXT",
                    "Drain the nodes of --hosts for this reason of your own, whether or not they failed",
                    &reason}} +
           common.options() +
           Options{max_percent_option(percent),
                   {"--reboot", "", "Then reboot and retest them, as `muster nodes repair --reboot` does",
                    &reboot}} +
           retest.options() + retest.shared.probe.options();
  }

  health::Decision drain(const Run& current, const health::ActionOptions& actions) const {
    const cluster::Targets nodes =
        health::with_scheduler(common.targets, current.scheduler(), *actions.history);
    std::optional<health::RepairOptions> repair;
    if (reboot) repair.emplace(retest.repair_options(nodes)).reboot = true;
    catch_interrupts();
    health::Decision drained = health::drain_nodes(
        current, *nodes.scheduler(), percent ? percent : nodes.cluster().drain_percent, actions);
    if (repair) return health::repair_after_drain(nodes, current, drained, *repair, actions);
    if (actions.yes && !drained.plan.empty()) actions.say("Next: muster nodes repair\n");
    return drained;
  }

  int hold() const {
    if (!run_name.empty() || reboot || percent)
      throw InputError(
          "--reason drains nodes without a run, so it cannot be used with --run, --reboot or --max-percent");
    return common.act([this](const cluster::Targets& /*nodes*/, const health::ActionOptions& actions) {
      const Strings named = health::named_by_hand(common.targets);
      if (named.empty()) throw InputError("--reason needs the nodes' names; add --hosts");
      const auto scheduler =
          health::with_scheduler(common.targets, Backend::none, *actions.history).scheduler();
      health::Decision held = health::drain_manually(named, reason, *scheduler, actions);
      if (actions.yes && !held.plan.empty()) {
        actions.say(fmt("When the work is done, check the nodes and then run: {}\n",
                        shell_words({"muster", "nodes", "resume", "--hosts", fold_names(named), "--yes"})));
      }
      return held;
    });
  }

  int run() const {
    if (!reason.empty()) return hold();
    return common.act([this](const cluster::Targets& nodes, const health::ActionOptions& actions) {
      return health::drain_by_stored_run(
          health::load_run_for(*actions.history, or_last(run_name), nodes),
          [&](const Run& current) { return drain(current, actions); }, actions);
    });
  }
};

struct NodeRepairArguments {
  NodeActionArguments common;
  bool reboot = false;
  std::string folder = usual_evidence_folder;
  RetestArguments retest;

  Options options() {
    return common.options() +
           Options{{"--reboot", "", "Begin with a reboot, unless a part must be replaced", &reboot},
                   evidence_option(folder)} +
           retest.options() + retest.shared.probe.passive_options();
  }

  int run() const {
    return common.act([this](const cluster::Targets& /*nodes*/, const health::ActionOptions& actions) {
      const cluster::Targets nodes = health::with_scheduler(common.targets, Backend::none, *actions.history);
      health::RepairOptions repair = retest.repair_options(nodes);
      repair.reboot = reboot;
      repair.evidence_folder = folder;
      catch_interrupts();
      return health::repair_nodes(nodes, repair, actions);
    });
  }
};

struct ResumeArguments {
  NodeActionArguments common;
  std::string run_name;

  Options options() { return Options{stored_run_option(run_name)} + common.options(); }

  int run() const {
    return common.act([this](const cluster::Targets& nodes, const health::ActionOptions& actions) {
      const Run loaded =
          health::load_run_for(*actions.history, or_last(run_name), nodes, health::RunUse::proof);
      const auto scheduler =
          health::with_scheduler(common.targets, loaded.scheduler(), *actions.history).scheduler();
      return health::resume_nodes(loaded, *scheduler, health::named_by_hand(common.targets), actions);
    });
  }
};

struct VendorReportArguments {
  NodeActionArguments common;
  std::string run_name;
  std::string folder = usual_evidence_folder;
  bool status = false;
  Seconds wait = 0s;

  Options options() {
    Option by_run = stored_run_option(run_name);
    by_run.help =
        "Report this stored run (default: the latest fault of each of --hosts, or else the last run)";
    return Options{by_run} + common.options() +
           Options{evidence_option(folder),
                   {"--status", "", "Send nothing; show what Azure has answered to earlier reports", &status},
                   {"--wait", "TIME", "With --status or --yes: wait up to this long for Azure's final answer",
                    duration_in(wait, 1s, 24h)}};
  }

  int run() const {
    if (status) return show_answers();
    if (wait > 0s && !common.yes) throw InputError("--wait goes with --status or --yes");
    int answered = 0;
    const int sent = common.act([&](const cluster::Targets& nodes, const health::ActionOptions& actions) {
      health::Decision outcome = report(nodes, actions);
      answered = health::follow_sent_reports(actions, wait);
      return outcome;
    });
    return sent != 0 ? sent : answered;
  }

  health::Decision report(const cluster::Targets& nodes, const health::ActionOptions& actions) const {
    const Strings named = health::named_by_hand(common.targets);
    if (run_name.empty() && !named.empty()) return health::report_latest_faults(named, folder, actions);
    return health::report_nodes(health::load_run_for(*actions.history, or_last(run_name), nodes), named,
                                folder, actions);
  }

  int show_answers() const {
    if (common.yes || !run_name.empty())
      throw InputError("--status sends nothing, so it takes neither --yes nor --run");
    common.output.try_file();
    const auto reports = health::answers_to_reports(common.targets, wait);
    common.output.deliver(health::list_answers(reports));
    return health::exit_code_of(reports);
  }
};

}  // namespace

Command drain_command() {
  return make_command<DrainArguments>(
      "drain", "Take the nodes that failed a run out of service, or others for a reason of your own",
      {"muster nodes drain --run 7f3a", "muster nodes drain --run 7f3a --hosts gpu017 --reboot --yes",
       "muster nodes drain --hosts 'gpu[017-020]' --reason 'new firmware' --yes"});
}

Command repair_command() {
  return make_command<NodeRepairArguments>(
      "repair",
      "Reset, reboot or report the nodes that muster drained, retest them under load, and resume them",
      {"muster nodes repair --slurm", "muster nodes repair --hosts gpu017 --duration 15m --yes",
       "muster nodes repair --kube --namespace muster --image REGISTRY/muster-probe:0.2.0 --yes"});
}

Command resume_command() {
  return make_command<ResumeArguments>(
      "resume",
      "Return nodes that muster drained to service, if later checks prove that their faults are gone",
      {"muster check --hosts gpu017 && muster nodes resume --yes"});
}

Command vendor_report_command() {
  return make_command<VendorReportArguments>(
      "report", "Write the evidence on faulty nodes for a vendor, and send Azure's Guest Health Report",
      {"muster nodes report --hosts gpu017", "muster nodes report --run 7f3a --yes",
       "muster nodes report --status --wait 1h"});
}

}  // namespace muster::cli
