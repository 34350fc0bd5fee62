// muster accept

#include "health/accept/accept.hpp"
#include "cli/options/checks.hpp"

namespace muster::cli {
namespace {

namespace acceptance = health::acceptance;

TypedValue stage_list(std::set<acceptance::Stage>& stages) {
  return {[&stages](std::string_view option, const std::string& text) {
            Strings names;
            comma_list(names).store(option, text);
            for (const std::string& name : names) {
              acceptance::Stage stage{};
              choice_of<acceptance::Stage>(stage).store(option, name);
              stages.insert(stage);
            }
          },
          true};
}

struct AcceptArguments : acceptance::Request {
  TrafficArguments shared;
  std::string mended_list;

  Options stage_options() {
    return {
        {"--duration", "TIME", "How long to burn (default: 15m)",
         duration_in(settings.burn_duration, 1s, 24h)},
        {"--max-temp", "CELSIUS", "Fail a GPU that gets this hot, if that is below its slowdown temperature",
         number_in_range(settings.max_temperature, 1, 120)},
        {"--topology", "FILE",
         "Read the switches from this file, as `muster topology --from` does (default: ask the fabric)",
         &settings.topology_files},
        {"--via", "CARRIER",
         "Test the fabric with nccl, verbs or tcp (default: the first that the nodes have)",
         choice_of<Carrier>(settings.carrier)},
        {"--floor", "GB/s",
         "The lowest bandwidth at which a port passes (default: worked out from its link's rate)",
         number_in_range(settings.floor, 1e-6, 1e6)},
        {"--message-size", "SIZE", "The largest message between nodes (default: 16G)",
         size_in(settings.message_bytes, 1024, 0x1p40)},
        {"--storage", "PATH", "The folder to test on each node", &settings.storage.path},
        {"--claim", "NAME", "With --kube: the PersistentVolumeClaim to test", &settings.storage.claim},
        {"--storage-size", "SIZE", "How much each node writes in the storage test (default: 4GiB)",
         size_in(settings.storage_bytes, 0x1p25)}};
  }

  Options options() {
    Options all =
        Options{
            {"--into", "DIR", "Keep the results and the reports here (default: muster-acceptance)", &folder},
            {"--skip", "STAGE,..",
             "Leave out these stages: deep, burn, cabling, fabric, collectives, storage",
             stage_list(policy.skipped)},
            {"--retest", "", "Test again the nodes that failed or were unknown", &retest},
            {"--mended", "LIST", "Retest only these nodes", &mended_list},
            {"--repeat", "STAGE,..",
             "Run these stages again on all nodes, such as after changing the criteria", stage_list(repeats)},
            {"--yes", "", "Go ahead with the plan", &yes}} +
        stage_options() + shared.options() +
        Options{{"--format", "FORMAT", "text, json or html (default: text)",
                 choice_of<acceptance::ReportFormat>(format)},
                output_option(output)};
    const auto named = [&](std::string_view name) { return std::ranges::find(all, name, &Option::names); };
    named("--reservation")->help = "Test the nodes of this Slurm reservation";
    named("--strict")->help =
        "Reject on a warning, and report the result as incomplete if anything was skipped";
    return all;
  }

  void validate_combination() const {
    if (policy.skipped.contains(acceptance::Stage::inventory))
      throw InputError("--skip cannot leave out the inventory, which tells what is being accepted");
    for (const acceptance::Stage stage : repeats) {
      if (policy.skipped.contains(stage))
        throw InputError(fmt("--repeat and --skip both name {}", name_of(stage)));
    }
    if (repeats.contains(acceptance::Stage::storage) && !settings.has_storage())
      throw InputError("--repeat storage needs --storage");
  }

  int run() {
    validate_combination();
    mended = expand_names(mended_list);
    retest = retest || !mended_list.empty();
    settings.burn_duration = std::chrono::round<std::chrono::seconds>(settings.burn_duration);
    settings.environment = shared.environment;
    // The verdict is strict, and not the runs, so that it can be asked for afterwards.
    policy.strict = std::exchange(shared.probe.standards.strict, false);
    reservation = shared.targets.given.slurm.reservation;
    if (!reservation.empty() && !shared.targets.kube) shared.targets.slurm = true;
    const cluster::Targets nodes(shared.targets);
    health::TrafficOptions options = shared.traffic_options(nodes, {});
    options.inspect.standards.waivers = nodes.cluster().waivers;
    return acceptance::accept_delivery(nodes, options, *this);
  }
};

}  // namespace

Command accept_command() {
  return make_command<AcceptArguments>(
      "accept", "Put a delivery through every test, and write a report that its vendor can act on",
      {"muster accept --reservation delivery --profile order.yaml --storage /scratch --yes",
       "muster accept --reservation delivery --profile order.yaml --storage /scratch --retest --yes",
       "muster accept --hosts 'gpu[01-64]' --profile nd-h100-v5 --duration 4h --skip storage --into rack7"});
}

}  // namespace muster::cli
