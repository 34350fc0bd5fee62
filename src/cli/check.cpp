// muster check, burn and judge.

#include <cmath>

#include "base/interrupt.hpp"
#include "cli/reporting.hpp"
#include "cli/values.hpp"
#include "cli/where.hpp"
#include "formats/profile_file.hpp"
#include "inspect/inspect.hpp"

namespace muster {
namespace {

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Injection parse_injection(const Strings& values) {
  Injection injection;
  for (const std::string& value : list_option(values)) {
    const std::string_view text = after(value, ":");
    const int64_t number = parse_integer(text, text.starts_with("0x") ? 16 : 10).value_or(-1);
    if (value.starts_with("sm:") && number >= 0 && number < 1024) {
      injection.sm = static_cast<int>(number);
    } else if (value.starts_with("memory:") && number >= 0 && number < int64_t{1} << 50) {
      injection.memory = number;
    } else {
      throw InputError(
          fmt("--inject takes sm:NUMBER or memory:OFFSET, such as sm:17 or memory:0x1000; not '{}'",
              printable(value)));
    }
  }
  return injection;
}

/// What all three commands take.
struct Judging {
  std::string profile;
  Strings only;
  Strings skip;
  bool strict = false;
  Reporting reporting;

  Options options() {
    return Options{
               {"--profile", "NAME|FILE", "Expect this type of machine (default: picked automatically)",
                &profile},
               {"--only", "GROUP,..",
                "Only these groups or checks: host, kernel, gpu, nvlink, ib, net, storage", &only},
               {"--skip", "GROUP,..", "Not these groups or checks", &skip},
               {"--strict", "",
                "Exit 1 on warnings, and 3 on checks skipped for lack of permission or a library", &strict}} +
           reporting.options();
  }

  InspectOptions settings() {
    InspectOptions result{.strict = strict};
    result.request.selection = {list_option(only), list_option(skip)};
    if (!profile.empty()) result.profile = load_profile(profile);
    reporting.prepare();
    return result;
  }
};

/// What check and burn take.
struct Probing {
  std::string level = "standard";
  std::string duration;
  std::string max_temperature;
  std::string csv;
  std::string root = "/";
  std::string timeout = "10s";
  bool force = false;
  Strings inject;
  Judging judging;
  Where where;

  Options options(const std::string& default_duration) {
    return Options{
               {"--duration", "TIME", fmt("How long to burn (default: {})", default_duration), &duration},
               {"--max-temp", "CELSIUS",
                "Stop a burn here, if that is below the GPU's own slowdown temperature", &max_temperature},
               {"--csv", "FILE", "Write each second of the burn to this file", &csv},
               {"--force", "", "Test GPUs that are in use; this can crash the job on them", &force},
               {"--timeout", "TIME",
                "Give up on a passive probe after this long, and on GPU tests after six times it (default: "
                "10s)",
                &timeout},
               {"--root", "DIR", "Read sys/, proc/, dev/ and etc/ under this folder", &root},
               {"--inject", "sm:N|memory:OFFSET", "Flip one bit on purpose, to prove that it is caught",
                &inject}} +
           where.options() + judging.options();
  }

  void fill_request(Level depth, Request& request) const {
    if (depth < Level::burn && (!duration.empty() || !csv.empty() || !max_temperature.empty())) {
      throw InputError(
          "--duration, --max-temp and --csv are about the burn; add --level deep, or use `muster burn`");
    }
    if (depth >= Level::burn) {
      const std::string length = !duration.empty() ? duration : depth == Level::burn ? "15m" : "2m";
      request.burn_seconds = std::round(duration_option("--duration", length, 1, 86400));
    }
    if (!max_temperature.empty())
      request.max_temperature = number_option("--max-temp", max_temperature, 1, 120);
    request.timeout = duration_option("--timeout", timeout, 0.1, 3600);
    request.force = force;
    request.injection = parse_injection(inject);
    if ((depth == Level::quick && request.injection.any()) ||
        (depth == Level::burn && request.injection.memory >= 0)) {
      throw InputError("--inject names a test that this level does not run; use `muster check`");
    }
    request.root = Path(root).resolved().str();
    if (!(Path(root) / "sys").exists() && !(Path(root) / "proc").exists() && !(Path(root) / "dev").exists()) {
      throw InputError(fmt("--root {} holds no sys/, proc/ or dev/ folder", printable(root)));
    }
  }

  int run(Level depth) {
    where.prepare();
    InspectOptions settings = judging.settings();
    settings.level = depth;
    fill_request(depth, settings.request);
    const auto samples = csv.empty() ? nullptr : std::make_unique<Destination>(csv);
    catch_interrupts();
    Progress progress(depth == Level::burn ? "Burning" : "Checking");
    const Run result = inspect(*where.transport(needs_of(settings)), settings, progress);
    const int exit_code = judging.reporting.deliver(result);
    if (samples) {
      write_burn_csv(result, samples->out());
      samples->finish();
    }
    return exit_code;
  }
};

}  // namespace

Command check_command() {
  const auto given = std::make_shared<Probing>();
  const auto run = [given] {
    const auto level = parse_enum<Level>(given->level);
    if (!level || level == Level::burn) {
      throw InputError(fmt("--level cannot be '{}'{}", printable(given->level),
                           suggestion(given->level, {"quick", "standard", "deep"})));
    }
    return given->run(*level);
  };
  return {"check",
          "Say whether a machine is fit to train on, and which part is not",
          {"muster check", "muster check --level quick --format json",
           "muster check --profile nd-h100-v5 --only gpu,ib"},
          Options{{"--level", "LEVEL",
                   "quick (passive), standard (adds GPU tests; the default) or deep (adds a burn)",
                   &given->level}} +
              given->options("2m, at --level deep"),
          run};
}

Command burn_command() {
  const auto given = std::make_shared<Probing>();
  return {"burn",
          "Soak the GPUs at full load, checking every result, and judge their cooling",
          {"muster burn --duration 15m", "muster burn --duration 1h --max-temp 80 --csv burn.csv"},
          given->options("15m"),
          [given] { return given->run(Level::burn); }};
}

Command judge_command() {
  const auto given = std::make_shared<Judging>();
  const auto files = std::make_shared<Strings>();
  return {"judge",
          "Apply the same rules to nvidia-smi -q, kernel logs, ibstat, DCGM's JSON or a saved run",
          {"nvidia-smi -q -x | muster judge -", "muster judge dmesg.txt /var/log/kern.log.2.gz",
           "muster judge ibstat.txt --profile nd-h100-v5"},
          Options{{"FILE", "", "Files of any of those kinds; - is standard input", files.get(), true}} +
              given->options(),
          [given, files] { return given->reporting.deliver(judge_files(*files, given->settings())); }};
}

}  // namespace muster
