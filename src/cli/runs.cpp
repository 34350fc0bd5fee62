// muster runs

#include "cli/options/history.hpp"
#include "cli/options/output.hpp"
#include "cli/options/targets.hpp"
#include "config/cluster_file.hpp"
#include "health/check/journal_exchange.hpp"
#include "health/history/listings.hpp"
#include "health/repair/incidents.hpp"
#include "health/report/differences.hpp"
#include "health/report/profile_of_run.hpp"
#include "util/console.hpp"
#include "util/input/durations.hpp"

namespace muster::cli {
namespace {

Option run_argument(std::string& name) {
  return {"RUN", "", "A run's id, the last part of that id, or 'last' (the default)", &name};
}

struct HistoryListArguments {
  Listing (*list)(health::History&, const HistoryFilter&) = nullptr;
  /// The most rows of a table, unless --since asks for more.
  size_t usual_rows = SIZE_MAX;
  double since = 0;
  cluster::TargetArguments targets;
  OutputArguments output;

  Options options() {
    return Options{since_option(since)} + history_target_options(targets) + output.options();
  }

  int run() const {
    const cluster::Targets nodes(targets);
    const auto history = health::open_cluster_history(nodes);
    Listing listing = list(*history, {since, nodes.named()});
    const size_t all = listing.rows.size();
    if (!output.json && since == 0) listing.rows.resize(std::min(all, usual_rows));
    output.deliver(listing);
    if (listing.rows.size() < all)
      tell(fmt("These are the newest {} of {}. For more, add --since, such as --since 7d.\n", usual_rows,
               all));
    return 0;
  }
};

Command listing_command(const std::string& name, std::string summary, HistoryListArguments defaults) {
  return make_command(name, std::move(summary),
                      {"muster runs " + name, fmt("muster runs {} --since 7d --hosts gpu017", name)},
                      std::move(defaults));
}

Listing runs_in(health::History& history, const HistoryFilter& filter) {
  return health::list_runs(history.list(filter));
}

Listing offenders_in(health::History& history, const HistoryFilter& filter) {
  return health::list_offenders(health::incidents(history, filter));
}

Listing actions_in(health::History& history, const HistoryFilter& filter) {
  return health::list_actions(history.actions(filter));
}

struct ShowArguments {
  std::string name = "last";
  ReportArguments report;

  Options options() { return Options{run_argument(name)} + report.options(); }

  int run() const {
    const Run stored = health::History::open()->load(name);
    return report.open()->deliver(stored);
  }
};

struct DiffArguments {
  std::string earlier;
  std::string later = "last";
  OutputArguments output;

  Options options() {
    return Options{{"EARLIER", "", "The earlier run", &earlier, true}, run_argument(later)} +
           output.options();
  }

  int run() const {
    const auto history = health::History::open();
    output.deliver(health::differences(history->load(earlier), history->load(later)));
    return 0;
  }
};

struct RunProfileArguments {
  std::string name = "last";
  std::string path;

  Options options() { return {run_argument(name), output_option(path)}; }

  int run() const {
    const auto history = health::History::open();
    const auto is_own_check = [](const Run& run, const health::RunSummary& summary) {
      return run.of_live_nodes && !run.diagnosis && !run.is_of_traffic() && !summary.collected;
    };
    const std::string last = name == "last" ? history->last_run({}, is_own_check) : "";
    write_to(path,
             [&](Output& out) { health::write_profile_of(history->load(last.empty() ? name : last), out); });
    return 0;
  }
};

struct PruneArguments {
  Retention this_once;
  std::string config;
  bool yes = false;
  OutputArguments output;

  Options options() {
    return Options{{"--keep", "TIME",
                    "Keep only the runs that are newer than this, such as 30d. It applies this once",
                    checked_by(require_clear_retention, duration_in(this_once.age, 0s, 1e10s))},
                   {"--max-runs", "N", "Keep at most this many runs. It applies this once",
                    whole_number_in(this_once.runs, 1, 1e9)},
                   {"--yes", "", "Delete the runs; without it, they are only listed", &yes},
                   config_option(config)} +
           output.options();
  }

  int run() const {
    const Retention of_file = config::load_cluster(config).retention;
    const Retention retention{this_once.age ? this_once.age : of_file.age,
                              this_once.runs ? this_once.runs : of_file.runs};
    const auto history = health::History::open();
    const std::vector<health::RunSummary> expired = history->expired(retention);
    output.deliver(health::list_runs(expired));
    if (yes) history->prune(of_file, retention);
    if (!expired.empty())
      tell(yes ? "These runs were deleted.\n" : "Nothing was changed. Add --yes to delete these runs.\n");
    return 0;
  }
};

}  // namespace

Command runs_command() {
  return {
      .name = "runs",
      .summary = "List, show and compare the stored runs",
      .examples = {"muster runs list", "muster runs show last"},
      .commands = {
          listing_command("list", "List the stored runs, the newest first",
                          {.list = runs_in, .usual_rows = 20}),
          make_command<ShowArguments>(
              "show", "Report a stored run again, with its exit code",
              {"muster runs show last -v", "muster runs show 7f3a --format html -o run.html"}),
          make_command<DiffArguments>("diff", "Show what changed between two runs",
                                      {"muster runs diff 7f3a last"}),
          make_command<RunProfileArguments>("profile", "Write a known-good run as a profile",
                                            {"muster runs profile last -o our-nodes.yaml"}),
          listing_command("offenders", "Rank the parts that have failed, by incidents",
                          {.list = offenders_in}),
          listing_command("actions",
                          "List drains, resumes, reboots, repairs, reports, and the changes that a watch saw",
                          {.list = actions_in}),
          make_command<PruneArguments>(
              "prune",
              "Delete old runs that no fault or repair needs, and adopt the retention that muster.yaml sets",
              {"muster runs prune --keep 30d --yes"})}};
}

}  // namespace muster::cli
