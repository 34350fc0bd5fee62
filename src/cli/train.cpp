// muster train recipes, plan, submit, run and status

#include "cli/options/output.hpp"
#include "cli/options/targets.hpp"
#include "util/console.hpp"
#include "workflows/provision/provision.hpp"
#include "workflows/provision/sources.hpp"
#include "workflows/train/observe.hpp"
#include "workflows/train/recipe.hpp"
#include "workflows/train/status.hpp"
#include "workflows/train/submit.hpp"
#include "workflows/train/supervisor.hpp"

namespace muster::cli {
namespace {

/// The options that describe a job.
struct JobArguments {
  std::string recipe;
  Strings command;
  std::optional<double> nodes;
  std::optional<double> spares;
  std::optional<train::Platform> platform;
  std::string profile;
  Strings overrides;
  std::string config;
  bool json = false;
  std::string folder;

  Options options(const std::string& about_folder) {
    return {
        {"RECIPE", "", "A name from `muster train recipes`, or a file", &recipe, true},
        {.names = "COMMAND",
         .help = "After --: a program of your own, to run in place of the recipe's",
         .target = &command,
         .blank = Option::Blank::empty_allowed},
        {"--nodes", "N", "How many nodes to train on (default: 1)", whole_number_in(nodes, 1, 100000)},
        {"--spares", "N", "On Slurm: allocate this many extra nodes, which take over from bad ones",
         whole_number_in(spares, 0, 10000)},
        {"--on", "PLATFORM", "local, slurm, kube or azureml (default: the cluster file's, else by --nodes)",
         choice_of<train::Platform>(platform)},
        {"--profile", "NAME|FILE", "The type of machine: its GPUs, NCCL settings and checks", &profile},
        {"--set", "KEY=VALUE", "Override a value; `muster train recipes defaults` lists the keys",
         &overrides},
        config_option(config),
        format_option(json),
        {"-o,--output", "DIR", about_folder, &folder}};
  }

  train::JobPlan plan(bool to_submit) const {
    train::Settings settings = train::load_recipe(recipe, overrides);
    if (nodes) settings.set("nodes", *nodes);
    if (spares) settings.set("spares", *spares);
    if (platform) settings.set("platform", name_of(*platform));
    if (!profile.empty()) settings.set("profile", profile);
    if (!command.empty() && trim(command[0]).empty()) throw InputError("the program after -- is empty");
    if (!command.empty()) settings.set("command", command);
    return train::make_plan(std::move(settings),
                            {config, provision::load_job_site(config), folder, to_submit});
  }
};

struct RecipesArguments {
  std::string name;
  OutputArguments output;

  Options options() {
    return Options{{"NAME", "", "A recipe, or one that recipes extend, such as llama3, megatron or defaults",
                    &name}} +
           output.options();
  }

  int run() const {
    if (name.empty()) {
      output.deliver(train::list_recipes());
    } else {
      write_to(output.path, [&](Output& out) { out << train::recipe_text(name); });
    }
    return 0;
  }
};

struct TrainPlanArguments {
  JobArguments job;

  Options options() { return job.options("Write the job's files into this folder"); }

  int run() const {
    const train::JobPlan plan = job.plan(false);
    if (!job.folder.empty()) train::write_plan(plan);
    print_result([&](Output& out) { train::report_plan(plan, job.json, out); });
    if (job.folder.empty() && !job.json) tell("\nNothing was written. Add -o DIR to write the files.\n");
    return 0;
  }
};

struct SubmitArguments : train::SubmitOptions {
  JobArguments job;

  Options options() {
    return job.options("The job's folder, which every node must see (default: the recipe's name)") +
           Options{{"--prepare-only", "", "Only fetch and tokenize, holding no GPU", &prepare_only},
                   {"--wait", "", "Follow the job to its end; Ctrl-C leaves it running", &wait},
                   {"--yes", "", "Go ahead", &yes}};
  }

  int run() {
    json = job.json;
    is_gone = provision::is_image_gone;
    return train::submit(job.plan(true), *this);
  }
};

struct TrainRunArguments : train::SupervisorOptions {
  Options options() {
    return {{"DIR", "", "The folder that `muster train plan` wrote", &plan, true},
            {"--folder", "DIR", "Keep data, checkpoints and the log in this folder (default: the plan's)",
             &folder},
            {"--prepare-only", "", "Only run the stages before training", &prepare_only}};
  }

  int run() const { return train::run_job(*this); }
};

struct TrainObserveArguments : train::ObserverOptions {
  Options options() {
    return {{"PATH", "", "The job's log and dumps", &paths},
            {"--job", "NAME", "The job's name", &job},
            {"--node", "NAME", "A node of the job; repeat it in the order of the ranks", &nodes, true},
            {"--passive", "", "Never ask the job for dumps or a RAS report", &passive},
            {"--watch", "TIME", "Watch the job for at most this long (default: 45s)",
             duration_in(longest_watch, 1s, 10min)}};
  }

  int run() const { return train::observe_through_agents(*this); }
};

struct TrainStatusArguments {
  std::string path;
  std::string gpu;
  train::StatusFormat format = train::StatusFormat::text;
  std::string output;

  Options options() {
    return {
        {"DIR|LOG", "", "A job's folder, or its log; - is standard input", &path, true},
        {"--gpu,--profile", "NAME",
         "For MFU in a log that is not muster's: a GPU, a profile, or peak TFLOP/s", &gpu},
        {"--format", "FORMAT", "text, json or html (default: text)", choice_of<train::StatusFormat>(format)},
        output_option(output)};
  }

  int run() const {
    Destination destination(output);
    const train::JobStatus status = train::read_status(path, gpu);
    train::report_status(status, format, destination.out());
    destination.finish();
    return status.exit_code();
  }
};

}  // namespace

Command train_command() {
  return {
      .name = "train",
      .summary = "Plan, start and follow training jobs that survive bad nodes",
      .examples = {"muster train plan gpt3-175b --nodes 64 --profile nd-h100-v5",
                   "muster train submit mpt-tiny --yes", "muster train status mpt-tiny"},
      .commands = {
          make_command<RecipesArguments>(
              "recipes", "List the recipes, or print one to copy",
              {"muster train recipes", "muster train recipes gpt3-175b -o mine.yaml",
               "muster train recipes defaults"}),
          make_command<TrainPlanArguments>(
              "plan", "Choose the parallelism, estimate memory and time, and write what will run",
              {"muster train plan gpt3-175b --nodes 64 --on slurm --profile nd-h100-v5",
               "muster train plan mpt-30b --nodes 8 --on kube --set kube.queue=team-a -o mpt-30b"}),
          make_command<SubmitArguments>(
              "submit", "Plan a job and start it; it checks its nodes, and resumes without those that fail",
              {"muster train submit mpt-tiny --yes --wait",
               "muster train submit gpt3-175b --nodes 64 --spares 2 --profile nd-h100-v5 -o /shared/gpt3 "
               "--yes",
               "muster train submit command --nodes 4 --on slurm -o /shared/mine --yes -- python train.py"}),
          make_command<TrainStatusArguments>(
              "status", "Show a job's step, loss, speed and time left, and flag NaN, a stall or a slowdown",
              {"muster train status /shared/gpt3",
               "muster train status slurm-1234.out --gpu h100 --format html -o job.html"}),
          make_command<TrainRunArguments>(
              "run", "Supervise a planned job in the foreground; this is what its scheduler runs",
              {"muster train plan mpt-tiny -o tiny && muster train run tiny"}),
          make_command<TrainObserveArguments>(
              "observe", "Diagnose a job through its agents; its supervisor runs this",
              {"muster train observe --node gpu01 --node gpu02 --passive train.log"})}};
}

}  // namespace muster::cli
