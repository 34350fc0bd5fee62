#include "health/check/stored_check.hpp"

#include "config/nhc.hpp"
#include "config/profile_file.hpp"
#include "health/rules/checks.hpp"
#include "util/console.hpp"
#include "util/format.hpp"
#include "util/interrupt.hpp"

namespace muster::health {
namespace {

void validate_waiver(const Waiver& waiver) {
  Strings names;
  for (const Check& check : all_checks()) names.emplace_back(check.name);
  if (!contains(names, waiver.check)) {
    throw InputError(fmt("the cluster file waives '{}', which is not a check{}", printable(waiver.check),
                         suggestion(waiver.check, names)));
  }
  if (waiver.until < wall_seconds())
    tell(fmt("muster: the waiver of {} ({}) has expired\n", waiver.check, printable(waiver.reason)));
}

}  // namespace

std::unique_ptr<History> open_history_if_possible() {
  try {
    return History::open();
  } catch (const std::runtime_error& error) {
    tell(fmt("muster: going on without the history: {}\n", error.what()));
    return nullptr;
  }
}

void store_if_possible(History* history, Run& run, const Cluster& cluster) {
  try {
    if (history == nullptr) return;
    history->store(run, cluster.retention);
    const Retention kept = history->retention();
    const Retention asked = history->retention(cluster.retention);
    if (asked.age < kept.age || asked.runs < kept.runs) {
      tell(
          fmt("muster: the history keeps more than {} says; `muster runs prune --yes` applies that file's "
              "limits\n",
              printable(cluster.file)));
    }
  } catch (const std::runtime_error& error) {
    tell(fmt("muster: this run is not in the history: {}\n", error.what()));
  }
}

void store_if_possible(Run& run, const Cluster& cluster) {
  store_if_possible(open_history_if_possible().get(), run, cluster);
}

InspectOptions options_for(const StandardsArguments& arguments, const Cluster& cluster) {
  InspectOptions options{.request = {.selection = arguments.selection},
                         .standards = {.known = config::builtin_profiles(), .waivers = cluster.waivers},
                         .strict = arguments.strict,
                         .journal_folder = cluster.journal_folder};
  validate(arguments.selection);
  for (const Waiver& waiver : cluster.waivers) validate_waiver(waiver);
  if (const std::string& name = arguments.profile.empty() ? cluster.profile : arguments.profile;
      !name.empty())
    options.standards.forced = config::load_profile(name);
  if (!arguments.nhc_file.empty()) {
    options.standards.amend = [file = config::NhcFile(arguments.nhc_file)](
                                  const std::string& node, Profile& profile) { file.amend(node, profile); };
  }
  return options;
}

Run check_and_store(cluster::Transport& transport, InspectOptions options, History* history,
                    const Cluster& cluster) {
  catch_interrupts();
  options.history = history;
  Progress progress(options.level == Level::burn ? "Burning" : "Checking");
  Run run = inspect(transport, options, progress);
  store_if_possible(history, run, cluster);
  return run;
}

std::string validated_root(const std::string& root, bool is_local) {
  const Path folder(root.empty() ? "/" : root);
  if (!is_local) return folder.str();
  if (!(folder / "sys").exists() && !(folder / "proc").exists() && !(folder / "dev").exists())
    throw InputError(fmt("--root {} holds no sys/, proc/ or dev/ folder", printable(root)));
  return folder.resolved().str();
}

}  // namespace muster::health
