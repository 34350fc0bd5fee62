// muster nodes

#include "cli/node_actions.hpp"
#include "cli/options/checks.hpp"
#include "cli/options/history.hpp"
#include "health/check/journal_exchange.hpp"
#include "health/repair/node_list.hpp"
#include "health/repair/recording.hpp"

namespace muster::cli {
namespace {

struct NodeListArguments {
  cluster::TargetArguments targets;
  double since = 0;
  OutputArguments output;

  Options options() {
    Option lately = since_option(since);
    lately.help =
        "List only the nodes that are drained, or have had an incident within this time (such as 7d) or "
        "since this date";
    return target_options(targets) + Options{lately} + output.options();
  }

  int run() const {
    const cluster::Targets nodes(targets);
    const auto history = health::open_history_if_possible();
    try {
      const std::vector<cluster::NodeState> states = health::states_of(nodes);
      if (history) health::tell_missed(health::collect_journals(*history, nodes));
      output.deliver(health::list_nodes(states, history.get(), since));
    } catch (const cluster::SchedulerUnavailable& error) {
      const std::vector<cluster::NodeState> unknown = health::unknown_states(nodes, error.what());
      if (!unknown.empty() || output.json) output.deliver(health::list_nodes(unknown, history.get()));
      throw;
    }
    return 0;
  }
};

/// What the commands that record work on a node take.
struct RecordArguments {
  std::string node;
  std::string note;
  cluster::TargetArguments targets;

  Options options(const char* about_note) {
    Options reach = history_target_options(targets);
    reach[0].help = "Record it for these nodes, in place of NODE";
    return Options{{"NODE", "", "The node, by the name that reports give it", &node},
                   {"--note", "TEXT", about_note, &note, true}} +
           reach;
  }

  cluster::Targets nodes() const {
    if (!node.empty() && !targets.given.hosts.empty()) throw InputError("give NODE or --hosts, not both");
    cluster::TargetArguments named = targets;
    if (!node.empty()) named.given.hosts = node;
    return cluster::Targets(named);
  }

  static void say(std::string_view text) {
    print_result([&](Output& out) { out << text; });
  }
};

struct RepairedArguments {
  RecordArguments record;
  std::string component;

  Options options() {
    return record.options("What was done") +
           Options{{"--component", "NAME",
                    "Clear only the faults, counters and past speeds of this part, such as gpu3",
                    &component}};
  }

  int run() const {
    return health::record_repairs(record.nodes(), component, printable(record.note), RecordArguments::say);
  }
};

struct HardwareChangeArguments {
  RecordArguments record;

  Options options() { return record.options("What was changed, and why"); }

  int run() const {
    return health::record_changes(record.nodes(), printable(record.note), RecordArguments::say);
  }
};

}  // namespace

Command nodes_command() {
  return {.name = "nodes",
          .summary = "Drain, repair, resume, report and label nodes",
          .examples = {"muster nodes list --slurm", "muster nodes drain --run last",
                       "muster nodes repair --slurm"},
          .commands = {
              make_command<NodeListArguments>("list",
                                              "List nodes, with the scheduler's state and the latest verdict",
                                              {"muster nodes list --slurm"}),
              node_story_command(), drain_command(), repair_command(), resume_command(),
              make_command<RepairedArguments>(
                  "repaired", "Record a repair, which clears the faults that a node has logged so far",
                  {"muster nodes repaired gpu017 --component gpu3 --note 'reseated the board'"}),
              make_command<HardwareChangeArguments>(
                  "changed",
                  "Record that a node is meant to have the GPUs, NVLinks and ports that its last check found",
                  {"muster nodes changed gpu017 --note 'gpu3 was moved to gpu020'"}),
              vendor_report_command(), label_command()}};
}

}  // namespace muster::cli
