// muster tune.

#include <unistd.h>

#include <map>

#include "cli/options/output.hpp"
#include "util/console.hpp"
#include "workflows/tune/session.hpp"

namespace muster::cli {
namespace {

struct SettingFlag {
  const char* setting;
  const char* value;
  const char* help;
};

constexpr std::array setting_flags{
    SettingFlag{"power-cap", "WATTS",
                "The power limit: watts, default, max, or a share of the default such as 85%"},
    SettingFlag{"level", "LEVEL", "AMD: auto, low, high, manual, profile_standard or profile_peak"},
    SettingFlag{"profile", "NAME", "AMD: a power profile that the card lists, such as COMPUTE"},
    SettingFlag{"core-clock", "MHZ", "AMD: the highest core clock; needs OverDrive"},
    SettingFlag{"memory-clock", "MHZ", "AMD: the highest memory clock; needs OverDrive"},
    SettingFlag{"memory-level", "INDEX", "AMD: hold the memory at this level of pp_dpm_mclk; or max, or any"},
};

struct TuneArguments {
  std::string root = "/";
  bool yes = false;
  bool persist = false;
  Strings cards;
  std::string preset;
  std::map<std::string, std::string> values;
  bool persisted = false;
  Seconds wait = 0s;
  std::string target;
  std::string curve;
  OutputArguments output;

  Options common() {
    return Options{{"--root", "DIR", "Use sys/, proc/, etc/ and var/ under this folder", &root}} +
           output.options();
  }
  Options yes_option() { return {{"--yes", "", "Go ahead; without it, only show the plan", &yes}}; }
  Options scope() {
    return {{"--gpu", "ADDRESS", "Tune only the card at this PCI address, and not the host. May be repeated",
             comma_list(cards)},
            {"--persist", "", "Apply the same settings at each boot, with a systemd unit and a udev rule",
             &persist}};
  }
  Options settings() {
    Options options{
        {"--preset", "NAME", "compute, efficient, peak, none or a YAML file (default: compute)", &preset}};
    for (const SettingFlag& flag : setting_flags)
      options.push_back({fmt("--{}", flag.setting), flag.value, flag.help, &values[flag.setting]});
    return options + scope();
  }

  tune::TuneSession session() const {
    if (!(Path(root) / "sys").exists())
      throw InputError(fmt("--root {} holds no sys/ folder", printable(root)));
    return {Path(root).resolved(), yes, persist, persisted, tell};
  }

  /// Opens the report's file before the work, so that a bad path changes nothing.
  int run(const std::function<tune::TuneReport(const tune::TuneSession&)>& work) const {
    Destination destination(output.path);
    const tune::TuneReport report = work(session());
    write_listing(report.listing, output.json, destination.out());
    destination.finish();
    write_all(output.json || destination.is_file() ? STDERR_FILENO : STDOUT_FILENO, report.summary + "\n");
    return report.ok ? 0 : 1;
  }

  int run_plan(const std::function<tune::SettingChanges(const Path&)>& plan) const {
    return run(
        [&](const tune::TuneSession& own) { return tune::tune_with(own, [&] { return plan(own.root); }); });
  }

  int run_settings() const {
    tune::TuneOptions wanted =
        persisted ? tune::TuneOptions() : tune::read_preset(preset.empty() ? "compute" : preset);
    for (const SettingFlag& flag : setting_flags) {
      const std::string& value = values.at(flag.setting);
      if (!value.empty()) tune::override_with(wanted, {"gpu", flag.setting, value, true});
    }
    if (!persisted) return run_plan([&](const Path& top) { return tune::plan_settings(top, wanted, cards); });
    if (!wanted.empty() || !preset.empty() || !cards.empty())
      throw InputError("--persisted takes no preset, setting or --gpu");

    return run_plan([&](const Path& top) { return tune::plan_persisted(top, wait); });
  }

  int run_fans() const {
    if (target.empty() == curve.empty()) throw InputError("give either --target-temp or --curve");
    return run_plan([&](const Path& top) { return tune::plan_fans(top, target, curve, cards); });
  }
};

}  // namespace

Command tune_command() {
  const auto arguments = std::make_shared<TuneArguments>();
  const Options at_boot{
      {"--persisted", "", "Apply what --persist has kept, as its unit does", &arguments->persisted},
      {"--wait", "TIME", "With --persisted: how long to wait for cards to appear",
       duration_in(arguments->wait, 0s, 1h)}};
  const Options fans{
      {"--target-temp", "C", "The temperature that the firmware holds the card to", &arguments->target},
      {"--curve", "POINTS",
       "Set a fan curve in place of a target: C:PERCENT for each point, by the hot spot's temperature, or "
       "auto",
       &arguments->curve}};
  return {.name = "tune",
          .summary = "Set this machine's GPUs and host up for compute, and put them back",
          .examples = {"muster tune plan", "sudo muster tune apply --persist --yes",
                       "muster tune fan --target-temp 75"},
          .commands = {
              {"plan",
               "Show what apply would change",
               {"muster tune plan", "muster tune plan --preset efficient --gpu 0000:03:00.0"},
               arguments->settings() + arguments->common(),
               [arguments] { return arguments->run_settings(); }},
              {"apply",
               "Save the old values, set the new and read them back; undo all if one fails",
               {"sudo muster tune apply --yes", "sudo muster tune apply --power-cap 270 --persist --yes"},
               arguments->settings() + at_boot + arguments->yes_option() + arguments->common(),
               [arguments] { return arguments->run_settings(); }},
              {"fan",
               "Set the firmware's own fan target or curve, on AMD cards",
               {"sudo muster tune fan --target-temp 75 --yes",
                "muster tune fan --curve 45:35,55:45,65:60,75:80,85:100"},
               fans + arguments->scope() + arguments->yes_option() + arguments->common(),
               [arguments] { return arguments->run_fans(); }},
              {"revert",
               "Put back the values from before muster tuned, and remove what --persist installed",
               {"sudo muster tune revert --yes"},
               arguments->yes_option() + arguments->common(),
               [arguments] { return arguments->run(tune::revert); }}}};
}

}  // namespace muster::cli
