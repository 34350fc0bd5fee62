#include "cli/options/checks.hpp"

#include "util/interrupt.hpp"

namespace muster::cli {
namespace {

Option profile_option(std::string& profile) {
  return {"--profile", "NAME|FILE", "Expect this type of machine (default: picked automatically)", &profile};
}

Option root_option(std::string& root) {
  return {"--root", "DIR", "Read sys/, proc/, dev/ and etc/ under this folder of each node", &root};
}

Option passive_timeout_option(Seconds& timeout) {
  return {"--timeout", "TIME",
          "How long to wait for each passive check (default: 10s). A login or an allocation may take 3 times "
          "as long",
          duration_in(timeout, 100ms, 1h)};
}

}  // namespace

Options standards_options(health::StandardsArguments& arguments) {
  return {
      profile_option(arguments.profile),
      {"--nhc", "FILE", "Also apply the checks of this NHC file. Its commands are run on the nodes",
       &arguments.nhc_file},
      {"--only", "GROUP,..",
       "Run only these checks or groups: host, kernel, gpu, nvlink, ib, net, storage, and for files also "
       "fabric and train. `muster help checks` lists the checks",
       comma_list(arguments.selection.only)},
      {"--skip", "GROUP,..", "Leave out these checks or groups", comma_list(arguments.selection.skip)},
      {"--strict", "",
       "Exit with 1 on a warning, and with 3 if a check was skipped for lack of permission or of a library",
       &arguments.strict}};
}

Option max_percent_option(std::optional<double>& percent) {
  return {"--max-percent", "N",
          "Keep at most this percentage of the scheduler's nodes drained (default: 10, or a third of them "
          "for lost GPUs and uncorrected memory errors)",
          number_in_range(percent, 0, 100)};
}

Options ProbeArguments::options() {
  return Options{{"--timeout", "TIME",
                  "How long to wait for each passive check (default: 10s). A login or an allocation may take "
                  "3 times as long, and the GPU tests 6 times",
                  duration_in(timeout, 100ms, 1h)},
                 root_option(root)} +
         standards_options(standards);
}

Options ProbeArguments::passive_options() {
  return {profile_option(standards.profile), passive_timeout_option(timeout), root_option(root)};
}

health::InspectOptions ProbeArguments::inspect_options(Level level, const cluster::Targets& targets) const {
  health::InspectOptions result = health::options_for(standards, targets.cluster());
  result.level = level;
  result.scheduler = [targets](Backend hint) { return targets.scheduler(hint); };
  result.request.timeout = timeout;
  result.request.root = health::validated_root(root, targets.is_local());
  if (result.request.selection.wants(check_id::host_site))
    result.request.site_checks = targets.cluster().checks;
  return result;
}

Options TrafficArguments::options() {
  return target_options(targets) +
         Options{
             profile_option(probe.standards.profile),
             {"--env", "NAME=VALUE",
              "Set this NCCL variable, overriding the profile and the node's environment", &environment},
             {"--library", "FILE", "Load the libnccl or librccl at this path on the nodes", &library},
             {"--deadline", "TIME", "Give up on a group of nodes that is silent for this long (default: 90s)",
              duration_in(deadline, 1s, 1h)},
             passive_timeout_option(probe.timeout),
             root_option(probe.root),
             {"--force", "", "Use nodes that are busy, or that a scheduler could give work", &force},
             {"--strict", "", "Exit with 1 on a warning", &probe.standards.strict}};
}

health::TrafficOptions TrafficArguments::traffic_options(const cluster::Targets& nodes,
                                                         Traffic traffic) const {
  for (const std::string& setting : environment) {
    if (!contains(setting, "=") || setting.starts_with('='))
      throw InputError(fmt("--env takes NAME=VALUE, such as NCCL_ALGO=Ring; not '{}'", printable(setting)));
  }
  traffic.settings = environment;
  traffic.library = library;
  health::InspectOptions inspect = probe.inspect_options(Level::standard, nodes);
  inspect.request.force = force;
  inspect.request.site_checks.clear();
  inspect.standards.waivers.clear();
  return {std::move(inspect), std::move(traffic), deadline};
}

health::FabricOptions TrafficArguments::fabric_options(const cluster::Targets& nodes, Traffic traffic,
                                                       std::optional<Carrier> carrier,
                                                       const std::string& interface) const {
  if (!interface.empty() && carrier != Carrier::tcp) throw InputError("--interface goes with --via tcp");
  if (!interface.empty()) traffic.ports = {interface};
  health::FabricOptions fabric{traffic_options(nodes, std::move(traffic)), carrier};
  fabric.send_for(fabric.traffic.duration);
  return fabric;
}

Options DiscoveryArguments::options() {
  return target_options(targets) +
         Options{{"--from", "FILE",
                  "Read the switches from the output of ibnetdiscover or sharp_cmd, a topology.conf, or "
                  "muster's JSON. May be repeated",
                  &files},
                 {"--root", "DIR", "Read sys/, proc/ and var/ under this folder of each node", &root},
                 {"--timeout", "TIME",
                  "How long to wait for each node (default: 10s). A login may take 3 times as long, and "
                  "ibnetdiscover 12 times",
                  duration_in(timeout, 100ms, 1h)}};
}

health::DiscoveryOptions DiscoveryArguments::discovery_options(const cluster::Targets& nodes,
                                                               bool switches) const {
  return {.root = health::validated_root(root, nodes.is_local()),
          .timeout = timeout,
          .files = files,
          .switches = switches};
}

health::Discovery DiscoveryArguments::discover(const cluster::Targets& nodes,
                                               const health::DiscoveryOptions& options,
                                               bool with_survey) const {
  health::Discovery discovery = health::read_sources(options);
  if (!with_survey || (!files.empty() && nodes.is_local() && root.empty())) return discovery;
  catch_interrupts();
  health::survey(*nodes.transport(options.resources()), options, discovery);
  return discovery;
}

}  // namespace muster::cli
