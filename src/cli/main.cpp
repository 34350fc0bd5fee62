#include <csignal>

#include "cli/command.hpp"
#include "cli/help.hpp"
#include "cluster/scheduler.hpp"
#include "util/console.hpp"
#include "util/error.hpp"

namespace {

int complain(const std::exception& error, int exit_code) {
  for (const std::string_view line : muster::split(error.what(), '\n'))
    muster::tell("muster: " + std::string(line) + "\n");
  return exit_code;
}

}  // namespace

int main(int count, char** values) try {
  using namespace muster;
  using namespace muster::cli;
  // A child that has gone must be an error to handle, not our end.
  std::signal(SIGPIPE, SIG_IGN);
  Command program{
      .name = "muster",
      .summary = "Says in seconds whether GPU machines are fit to train on, and names the part that is not.",
      .examples = {"muster check", "muster check --hosts 'gpu[01-64]'", "muster burn --duration 15m",
                   "muster diagnose --job 4711", "nvidia-smi -q | muster judge -"},
      .commands = {check_command(),    burn_command(),    accept_command(), judge_command(),
                   diagnose_command(), fabric_command(),  bench_command(),  topology_command(),
                   nodes_command(),    runs_command(),    report_command(), watch_command(),
                   mcp_command(),      cluster_command(), data_command(),   image_command(),
                   train_command(),    suite_command(),   tune_command(),   llm_command(),
                   allow_command()},
  };
  program.commands.push_back(help_command(program));
  return dispatch(program, count, values);
} catch (const muster::InputError& error) {
  return complain(error, 2);
} catch (const muster::cluster::SchedulerUnavailable& error) {
  return complain(error, 3);
} catch (const std::exception& error) {
  return complain(error, 1);
}
