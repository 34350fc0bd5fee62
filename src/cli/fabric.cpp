// muster fabric

#include "health/check/fabric.hpp"
#include "cli/options/checks.hpp"
#include "health/check/topology.hpp"
#include "health/repair/check_and_drain.hpp"
#include "util/interrupt.hpp"

namespace muster::cli {
namespace {

struct FabricArguments {
  std::optional<Carrier> carrier;
  Strings topology_files;
  std::string interface;
  std::optional<double> floor;
  Traffic traffic{.duration = 1s, .max_bytes = 512 << 20};
  bool drain = false;
  std::optional<double> drain_percent;
  bool yes = false;
  TrafficArguments shared;
  ReportArguments report;

  Options options() {
    return Options{
               {"--via", "CARRIER", "Send with nccl, verbs or tcp (default: the first that the nodes have)",
                choice_of<Carrier>(carrier)},
               {"--topology", "FILE", "Read the switches from any file that `muster topology --from` reads",
                &topology_files},
               {"--duration", "TIME", "How long each pair sends in a round (default: 1s)",
                duration_in(traffic.duration, 100ms, 10min)},
               {"--interface", "NAME",
                "With --via tcp: use this interface (default: that of the default route)", &interface},
               {"--size", "SIZE", "The size of NCCL's messages (default: 512M)",
                size_in(traffic.max_bytes, 1, 0x1p40)},
               {"--floor", "GB/s",
                "The lowest bandwidth at which a port passes (default: worked out from its link's rate)",
                number_in_range(floor, 1e-6, 1e6)},
               {"--drain", "", "Then drain the nodes that failed, as `muster nodes drain` does", &drain},
               max_percent_option(drain_percent),
               {"--yes", "", "Carry out the drain; without it, only the plan is shown", &yes}} +
           shared.options() + report.options();
  }

  int run() {
    if (drain_percent && !drain) throw InputError("--max-percent goes with --drain");
    // A bad file is refused before any node is taken.
    health::topology_of({}, topology_files);
    const cluster::Targets nodes(shared.targets);
    health::FabricOptions fabric = shared.fabric_options(nodes, traffic, carrier, interface);
    fabric.topology_files = topology_files;
    fabric.floor = floor;
    const auto search = [&] {
      catch_interrupts();
      health::Progress progress("Surveying");
      return health::search_fabric(*nodes.transport(health::resources_for(fabric)), fabric, progress);
    };
    return health::check_and_drain(
        nodes, {.inspect = fabric.inspect,
                .open_report = [this] { return report.open(); },
                .drain = drain,
                .drain_percent = drain_percent ? drain_percent : nodes.cluster().drain_percent,
                .yes = yes,
                .examine = search});
  }
};

}  // namespace

Command fabric_command() {
  return make_command<FabricArguments>(
      "fabric", "Find the slow node, port, switch or uplink, by testing nodes in pairs",
      {"muster fabric --slurm --partition gpu --topology ibnetdiscover.txt",
       "muster fabric --hosts 'node[1-8]' --via tcp --interface eth1",
       "muster fabric --kube --image REGISTRY/muster:0.2.0 --format html -o fabric.html"});
}

}  // namespace muster::cli
