// muster report, and muster nodes show

#include "health/review/review.hpp"
#include "cli/options/history.hpp"
#include "cli/options/output.hpp"
#include "cli/options/targets.hpp"
#include "health/review/node_story.hpp"

namespace muster::cli {
namespace {

double time_ago(Seconds age) { return wall_seconds() - age.count(); }

struct ReviewArguments {
  double since = time_ago(7 * 24h);
  cluster::TargetArguments targets;
  health::ReviewFormat format = health::ReviewFormat::text;
  std::string path;

  Options options() {
    return Options{since_option(since, "7d")} + target_options(targets) +
           Options{{"--format", "FORMAT", "text, json or html (default: text)",
                    choice_of<health::ReviewFormat>(format)},
                   output_option(path)};
  }

  int run() const {
    const auto history = health::History::open();
    const cluster::Targets nodes = health::targets_with_scheduler(*history, targets);
    Destination destination(path);
    const health::Gathered gathered = health::gather(*history, nodes, since);
    health::write_review(health::review_of(*history, nodes, gathered), format, destination.out());
    destination.finish();
    return gathered.exit_code();
  }
};

struct NodeStoryArguments {
  std::string node;
  double since = time_ago(90 * 24h);
  cluster::TargetArguments targets;
  OutputArguments output;

  Options options() {
    Options where = target_options(targets);
    std::erase_if(where, [](const Option& option) {
      return contains(Strings{"--hosts", "--hostfile", "--all", "--partition", "--selector"}, option.names);
    });
    return Options{{"NODE", "", "The node, by the name that the scheduler or a report gives it", &node, true},
                   since_option(since, "90d")} +
           where + output.options();
  }

  int run() const {
    if (expand_names(node).size() != 1)
      throw InputError(fmt("this shows one node; for several, use `{}`",
                           shell_words({"muster", "report", "--hosts", printable(node, 80)})));
    cluster::TargetArguments one = targets;
    one.given.hosts = node;
    const auto history = health::History::open();
    const cluster::Targets nodes = health::targets_with_scheduler(*history, one);
    Destination destination(output.path);
    const health::Gathered gathered = health::gather(*history, nodes, since);
    const health::NodeStory story = health::story_of(*history, nodes, gathered);
    (output.json ? health::write_story_json : health::write_story_text)(story, destination.out());
    destination.finish();
    return gathered.exit_code();
  }
};

}  // namespace

Command report_command() {
  return make_command<ReviewArguments>(
      "report", "Review a period: availability, GPU-hours lost, time to repair, lemons and degrading parts",
      {"muster report --since 7d", "muster report --since 30d --format html -o month.html"});
}

Command node_story_command() {
  return make_command<NodeStoryArguments>(
      "show", "Show one node's history: who drained it and why, its parts, incidents, repairs and trends",
      {"muster nodes show gpu017"});
}

}  // namespace muster::cli
