// muster suite plan and run

#include "cli/options/checks.hpp"
#include "workflows/suite/commands.hpp"

namespace muster::cli {
namespace {

/// What both commands take.
struct SuiteArguments {
  std::string file;
  std::string source;
  Strings settings;
  Strings steps;
  cluster::TargetArguments targets;
  suite::Credentials credentials;
  std::optional<Seconds> start_timeout;
  ProbeArguments probe;
  std::string output;

  Options options() {
    return Options{{"FILE", "", "The suite file", &file, true},
                   {"--source", "DIR",
                    "Take the files that the suite copies from this folder (default: the file's folder)",
                    &source},
                   {"--set", "NAME=VALUE", "Change a variable that the file declares under 'env'", &settings},
                   {"--step", "NAME", "Run only this step, after the set-up. May be repeated", &steps}} +
           target_options(targets) +
           Options{{"--identity", "FILE", "The SSH key for the nodes", &credentials.identity},
                   {"--jump-identity", "FILE", "The SSH key for the jump host", &credentials.jump_identity},
                   {"--known-hosts", "FILE", "The host keys of the nodes and the jump host",
                    &credentials.known_hosts},
                   {"--wait", "TIME",
                    "How long to wait for a login or for Slurm (default: 30s), or for pods (default: 20m)",
                    duration_in(start_timeout, 1s, 7 * 24h)}} +
           probe.options();
  }

  suite::SuiteRequest request(const cluster::Targets& nodes, suite::ReportFormat format) const {
    return {.file = file,
            .source = source,
            .settings = settings,
            .steps = steps,
            .credentials = credentials,
            .start_timeout = start_timeout,
            .inspect = probe.inspect_options(Level::quick, nodes),
            .format = format,
            .output = output};
  }
};

struct SuitePlanArguments {
  SuiteArguments shared;
  std::string profile;
  std::optional<int> node_count;
  bool json = false;

  Options options() {
    Options usual = shared.options();
    std::erase_if(usual, [](const Option& option) { return option.names == "--profile"; });
    return usual +
           Options{
               {"--profile", "NAME|FILE", "Plan offline, for nodes of this type", &profile},
               {"--nodes", "N",
                "With --profile: plan for this many nodes (default: the fewest that the file needs, or 2)",
                whole_number_in(node_count, 1, 4096)},
               format_option(json),
               output_option(shared.output)};
  }

  int run() const {
    if (node_count && profile.empty()) throw InputError("--nodes goes with --profile");
    cluster::Targets nodes(shared.targets);
    const suite::SuiteRequest request =
        shared.request(nodes, json ? suite::ReportFormat::json : suite::ReportFormat::text);
    return profile.empty() ? suite::plan_on_nodes(nodes, request)
                           : suite::plan_offline(nodes, request, profile, node_count);
  }
};

struct SuiteRunArguments : suite::SuiteRunOptions {
  SuiteArguments shared;
  suite::ReportFormat format = suite::ReportFormat::text;
  bool yes = false;

  Options options() {
    return shared.options() +
           Options{
               {"--results", "DIR",
                "Write logs, artefacts and reports into this folder (default: muster-results/RUN)", &results},
               {"--keep-going", "", "Run the other steps after one has failed", &keep_going},
               {"--new-baseline", "", "Compare later benchmarks with this run's, not with earlier ones",
                &new_baseline},
               {"--yes", "", "Go ahead; without it, only the plan is shown", &yes},
               {"--format", "FORMAT", "text, json, junit or html (default: text)",
                choice_of<suite::ReportFormat>(format)},
               output_option(shared.output)};
  }

  int run() const {
    cluster::Targets nodes(shared.targets);
    return suite::run_suite(nodes, shared.request(nodes, format), *this, yes);
  }
};

}  // namespace

Command suite_command() {
  return {
      .name = "suite",
      .summary = "Run a project's tests and benchmarks on GPU nodes, from one file",
      .examples = {"muster suite plan examples/mscclpp-gb200.yaml --profile nd-gb200-v6",
                   "muster suite run suite.yaml --hosts 'gpu[01-04]' --yes"},
      .commands = {
          make_command<SuitePlanArguments>(
              "plan", "Print every command of a suite, host by host",
              {"muster suite plan examples/mscclpp-gb200.yaml --profile nd-gb200-v6 --nodes 4",
               "muster suite plan suite.yaml --hosts 'gpu[01-04]'"}),
          make_command<SuiteRunArguments>(
              "run", "Check the nodes, run a suite on them, bring back its results and tear it down",
              {"muster suite run suite.yaml --hosts 'gpu[01-04]' --yes",
               "muster suite run suite.yaml --slurm --partition gb200 --wait 1h --results results --yes"})}};
}

}  // namespace muster::cli
