// muster watch

#include <unistd.h>

#include <cstdlib>

#include "cli/options/checks.hpp"
#include "health/watch/change_log.hpp"
#include "health/watch/interruptible_write.hpp"
#include "health/watch/watch.hpp"
#include "util/folders.hpp"
#include "util/machine.hpp"
#include "util/overwrite_guard.hpp"

namespace muster::cli {
namespace {

void tell_until_interrupted(std::string_view text) { health::write_until_interrupted(STDERR_FILENO, text); }

struct WatchArguments {
  ListenAddress listen{.port = health::watch_port};
  std::optional<Seconds> interval;
  int debounce = 2;
  std::string webhook;
  bool drain = false;
  std::optional<double> drain_percent;
  bool yes = false;
  cluster::TargetArguments targets;
  ProbeArguments probe;
  bool json = false;
  std::string path;

  Options options() {
    Options where = target_options(targets);
    std::ranges::find(where, "--slurm", &Option::names)->help =
        "Watch Slurm's nodes. They are reached over SSH, or inside an allocation by a job step";
    return Options{{"--listen", "HOST:PORT",
                    fmt("Serve the metrics and the page at this address (default: 127.0.0.1:{})",
                        health::watch_port),
                    listen_address(listen)},
                   {"--interval", "TIME", "How often to run the checks (default: 15s, or 30s for a fleet)",
                    duration_in(interval, 100ms, 1h)},
                   {"--debounce", "N",
                    "Raise a finding once it has been seen N times, and clear it once it has been absent "
                    "2N-1 times in a row (default: 2)",
                    whole_number_in(debounce, 1, 100)},
                   {"--webhook", "URL",
                    "Post each change to this URL. If the URL is a secret, set $MUSTER_WEBHOOK instead",
                    &webhook},
                   {"--drain", "", "Drain the nodes that fail, as `muster nodes drain` does", &drain},
                   max_percent_option(drain_percent),
                   {"--yes", "", "Carry out those drains; without it, only their plans are shown", &yes}} +
           where + probe.options() +
           Options{{"--format", "FORMAT", "Print changes as lines of text or json (default: text)",
                    one_of_two(json, "text", "json")},
                   {"-o,--output", "FILE", "Append the changes to this file", &path}};
  }

  int run() const {
    if (yes && !drain) throw InputError("--yes goes with --drain");
    if (drain_percent && !drain) throw InputError("--max-percent goes with --drain");
    const cluster::Targets nodes(targets);
    health::WatchOptions watch{
        .targets = health::watched_nodes(nodes),
        .inspect = probe.inspect_options(Level::quick, nodes),
        .listen = listen,
        .interval = interval.value_or(nodes.is_local() ? 15s : 30s),
        .debounce = debounce,
        .retention = nodes.cluster().retention,
        .webhook = webhook.empty() ? std::string(trim(environment("MUSTER_WEBHOOK"))) : webhook,
        .say = tell_until_interrupted};
    // Probes and the site's own checks have no need of the secret.
    unsetenv("MUSTER_WEBHOOK");
    const health::ChangeLog log(path, json);
    watch.announce = [&](const health::Change& change) { log.write(change); };

    const auto history = health::open_history_if_possible();
    const auto history_of_drains = drain && history ? health::open_history_if_possible() : nullptr;
    const auto history_of_journals = history ? health::open_history_if_possible() : nullptr;
    watch.inspect.history = history.get();
    if (history_of_journals)
      watch.journals.emplace(health::JournalOptions{nodes, *history_of_journals, drain && yes});
    refuse_to_overwrite_inputs();
    if (drain) {
      watch.drain = {.scheduler = [&](Backend hint) { return nodes.required_scheduler(hint); },
                     .percent = drain_percent ? drain_percent : nodes.cluster().drain_percent,
                     .actions = {yes, history_of_drains.get(), tell_until_interrupted}};
    }
    health::watch(watch);
    return 0;
  }
};

}  // namespace

Command watch_command() {
  return make_command<WatchArguments>(
      "watch", "Keep running the passive checks, and serve Prometheus metrics and a live page",
      {"muster watch", "muster watch --listen 0.0.0.0:9428 --drain --yes",
       "muster watch --hosts 'gpu[01-64]' --webhook http://127.0.0.1:8080/alerts"});
}

}  // namespace muster::cli
