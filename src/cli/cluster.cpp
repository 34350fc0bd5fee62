// muster cluster

#include "cli/options/output.hpp"
#include "cli/options/targets.hpp"
#include "util/console.hpp"
#include "workflows/provision/provision.hpp"

namespace muster::cli {
namespace {

/// The options of the commands that change something.
Options change_options(std::string& config, provision::ChangeOptions& change) {
  return {config_option(config),
          {"--yes", "", "Go ahead; without it, only the steps are shown", &change.yes},
          {"--wait", "TIME", "How long to wait for each resource to become ready (default: 1h)",
           duration_in(change.wait, 0s, 24h)}};
}

struct ClusterInitArguments {
  std::string platform;
  std::string path = "muster.yaml";

  Options options() {
    return {{"--on", "PLATFORM", "One of " + join(provision::platform_names(), ", "), &platform, true},
            {"-o,--output", "FILE", "Write this file (default: muster.yaml)", &path}};
  }

  int run() const {
    provision::write_example(platform, path);
    tell(fmt("Wrote {}. Edit it, then run `muster cluster plan`.\n", printable(path)));
    return 0;
  }
};

struct ClusterPlanArguments {
  std::string config;
  bool json = false;
  std::string folder;

  Options options() {
    return {config_option(config),
            format_option(json),
            {"-o,--output", "DIR", "Write the Bicep, Helm values or playbooks to this folder", &folder}};
  }

  int run() const {
    const auto platform = provision::load_platform(config);
    if (!folder.empty()) platform->folder = Path(folder);
    const provision::Blueprint blueprint = platform->blueprint();
    if (!folder.empty()) provision::save_plan(*platform, blueprint);
    print_result([&](Output& out) { provision::write_plan(blueprint, json, out); });
    return 0;
  }
};

struct ClusterUpArguments {
  std::string config;
  provision::ChangeOptions change;
  ReportArguments report;

  Options options() { return change_options(config, change) + report.options(); }

  int run() const {
    std::unique_ptr<health::ReportOutput> output;
    const std::optional<Run> check =
        provision::bring_up(*provision::load_platform(config), change, report.format == health::Format::json,
                            [&] { output = report.open(); });
    return check ? output->deliver(*check) : 0;
  }
};

struct ClusterStatusArguments {
  std::string config;
  OutputArguments output;

  Options options() { return Options{config_option(config)} + output.options(); }

  int run() const {
    const std::vector<provision::ClusterPart> parts = provision::status_of(*provision::load_platform(config));
    output.deliver(provision::listing_of(parts));
    return provision::exit_code_of(parts);
  }
};

struct ClusterDownArguments {
  std::string config;
  provision::ChangeOptions change;
  bool with_storage = false;

  Options options() {
    return change_options(config, change) +
           Options{{"--storage", "", "Delete the storage too, with all its data", &with_storage}};
  }

  int run() const {
    provision::take_down(*provision::load_platform(config), with_storage, change);
    return 0;
  }
};

}  // namespace

Command cluster_command() {
  return {
      .name = "cluster",
      .summary = "Make a GPU cluster from one file, and delete it again",
      .examples = {"muster cluster init --on aks && muster cluster plan", "muster cluster up --yes"},
      .commands = {
          make_command<ClusterInitArguments>("init", "Write a cluster file to start from",
                                             {"muster cluster init --on aks"}),
          make_command<ClusterPlanArguments>(
              "plan",
              "Check the cluster file, and show the steps and the quota that it takes; this works offline",
              {"muster cluster plan -o plan"}),
          make_command<ClusterUpArguments>("up", "Make the cluster, or finish making it, and check its nodes",
                                           {"muster cluster up", "muster cluster up --yes"}),
          make_command<ClusterStatusArguments>(
              "status", "Show what there is of the cluster; `muster check` says whether its nodes are fit",
              {"muster cluster status --format json"}),
          make_command<ClusterDownArguments>(
              "down", "Delete what muster made for the cluster, except its storage",
              {"muster cluster down", "muster cluster down --storage --yes"})}};
}

}  // namespace muster::cli
