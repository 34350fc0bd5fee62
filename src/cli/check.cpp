// muster check, burn and judge

#include <cmath>

#include "cli/options/checks.hpp"
#include "config/cluster_file.hpp"
#include "health/repair/check_and_drain.hpp"
#include "model/gpu_units.hpp"

namespace muster::cli {
namespace {

TypedValue check_level(Level& level) {
  return {[&level](std::string_view option, const std::string& text) {
    const auto named = parse_enum<Level>(text);
    if (!named || named == Level::burn) refuse_choice(option, text, {"quick", "standard", "deep"});
    level = *named;
  }};
}

Injection parse_injection(const Strings& values) {
  Injection injection;
  for (const std::string& value : values) {
    const std::string_view text = after(value, ":");
    const int64_t number = parse_integer(text, text.starts_with("0x") ? 16 : 10).value_or(-1);
    if (value.starts_with("sm:") && number >= 0 && number < 1024) {
      injection.sm = static_cast<int>(number);
    } else if (value.starts_with("memory:") && number >= 0 && number < int64_t{1} << 50) {
      injection.memory = number;
    } else if (value.starts_with("unit:")) {
      if (text != "all" && std::ranges::count(gpu_unit_names, text) == 0)
        throw InputError(fmt("--inject knows no unit '{}'; use all, or one of {}", printable(text),
                             join({gpu_unit_names.begin(), gpu_unit_names.end()}, ", ")));
      injection.unit = text;
    } else if (value.starts_with("one-in:") && number >= 1 && number <= 1'000'000'000) {
      injection.one_in = number;
    } else {
      throw InputError(fmt(
          "--inject takes sm:NUMBER or memory:OFFSET, such as sm:17 or memory:0x1000, and with an SM also "
          "unit:NAME and one-in:NUMBER; not '{}'",
          printable(value)));
    }
  }
  if ((!injection.unit.empty() && injection.sm < 0) || (injection.one_in != 0 && injection.unit.empty()))
    throw InputError(
        "in --inject, unit: needs sm:, and one-in: needs both, as in sm:17,unit:fp32,one-in:1000000");
  return injection;
}

struct CheckArguments {
  Level level = Level::standard;
  cluster::TargetArguments targets;
  ProbeArguments probe;
  std::optional<Seconds> duration;
  std::optional<double> max_temperature;
  bool force = false;
  Strings inject;
  std::optional<int64_t> seed;
  std::string csv_file;
  bool drain = false;
  std::optional<double> drain_percent;
  std::optional<int> drained_exit_code;
  bool yes = false;
  ReportArguments report;

  Options options() {
    const bool is_burn = level == Level::burn;
    Options own;
    if (!is_burn)
      own.push_back({"--level", "LEVEL",
                     "quick (passive), standard (adds GPU tests; the default) or deep (adds a burn)",
                     check_level(level)});
    return own + target_options(targets) + probe.options() +
           Options{{"--duration", "TIME",
                    fmt("How long to burn (default: {})", is_burn ? "15m" : "2m, at --level deep"),
                    duration_in(duration, 1s, 24h)},
                   {"--max-temp", "CELSIUS",
                    "Stop a burn here, if that is below the GPU's own slowdown temperature",
                    number_in_range(max_temperature, 1, 120)},
                   {"--force", "",
                    "Test GPUs that are in use, or that a scheduler could give work; this can crash a job",
                    &force},
                   {"--inject", "FAULT,...",
                    "Flip a bit on purpose, to prove that it is caught: sm:N[,unit:NAME[,one-in:N]] or "
                    "memory:OFFSET",
                    comma_list(inject)},
                   {"--seed", "N", "Give gpu.units the same operands as the run that recorded this seed",
                    whole_number_in(seed, 1, UINT32_MAX)},
                   {"--csv", "FILE", "Write each second of the burn to this file", &csv_file},
                   {"--drain", "", "Then drain the nodes that failed, as `muster nodes drain` does", &drain},
                   max_percent_option(drain_percent),
                   {"--drained-exit-code", "N",
                    "With --drain: exit with this, not 1, if a failed node is now drained",
                    whole_number_in(drained_exit_code, 1, 125)},
                   {"--yes", "", "Go ahead with a drain, or a burn of several nodes", &yes}} +
           report.options();
  }

  void validate_combination(const Injection& injection) const {
    if (level < Level::burn && (duration || max_temperature))
      throw InputError(
          "--duration and --max-temp are about the burn; add --level deep, or use `muster burn`");
    if (level < Level::burn && !csv_file.empty())
      throw InputError("--csv is about the burn; add --level deep, or use `muster burn`");
    if ((level == Level::quick && injection.any()) || (level == Level::burn && injection.memory >= 0))
      throw InputError("--inject names a test that this level does not run; use `muster check`");
    const Selection& selection = probe.standards.selection;
    const bool tests_units =
        level == Level::burn ? burn_tests_units(selection) : selection.wants(check_id::gpu_units);
    if (!injection.unit.empty() && !tests_units)
      throw InputError("--inject names a unit, but --only or --skip leaves gpu.units out");
    if (drained_exit_code && !drain) throw InputError("--drained-exit-code goes with --drain");
    if (drain_percent && !drain) throw InputError("--max-percent goes with --drain");
  }

  int run() const {
    const cluster::Targets nodes(targets);
    health::InspectOptions inspect = probe.inspect_options(level, nodes);
    CheckRequest& request = inspect.request;
    request.injection = parse_injection(inject);
    validate_combination(request.injection);
    request.seed = seed.value_or(0);
    request.force = force;
    request.max_temperature = max_temperature.value_or(0);
    if (level >= Level::burn)
      request.burn_duration =
          std::chrono::round<std::chrono::seconds>(duration.value_or(level == Level::burn ? 15min : 2min));
    return health::check_and_drain(
        nodes, {.inspect = std::move(inspect),
                .open_report = [this] { return report.open(); },
                .csv_file = csv_file,
                .drain = drain,
                .drain_percent = drain_percent ? drain_percent : nodes.cluster().drain_percent,
                .yes = yes,
                .drained_exit_code = drained_exit_code});
  }
};

struct JudgeArguments {
  Strings paths;
  std::string config;
  health::StandardsArguments standards;
  ReportArguments report;

  Options options() {
    return Options{{"FILE", "", "Files of any of those kinds, or folders of them; - is standard input",
                    &paths, true},
                   config_option(config)} +
           standards_options(standards) + report.options();
  }

  int run() const {
    const Cluster cluster = config::load_cluster(config);
    const health::InspectOptions inspect = health::options_for(standards, cluster);
    const auto output = report.open();
    Run result = health::judge_files(paths, inspect);
    health::store_if_possible(result, cluster);
    return output->deliver(result);
  }
};

}  // namespace

Command check_command() {
  return make_command<CheckArguments>("check",
                                      "Say whether machines are fit to train on, and which part is not",
                                      {"muster check", "muster check --hosts 'gpu[01-64]' --level quick",
                                       "muster check --slurm --partition gpu --format html -o fleet.html",
                                       "muster check --profile nd-h100-v5 --only gpu,ib"});
}

Command burn_command() {
  return make_command<CheckArguments>(
      "burn", "Soak the GPUs at full load, checking every result, and judge their cooling",
      {"muster burn --duration 15m", "muster burn --slurm --duration 1h --max-temp 80 --csv burn.csv --yes"},
      {.level = Level::burn});
}

Command judge_command() {
  return make_command<JudgeArguments>(
      "judge", "Apply the same rules to kernel logs, other tools' output, archives of them or a saved run",
      {"nvidia-smi -q -x | muster judge -", "muster judge dmesg.txt /var/log/kern.log.2.gz",
       "muster judge ibstat.txt --profile nd-h100-v5", "muster judge pairwise-logs/"});
}

}  // namespace muster::cli
