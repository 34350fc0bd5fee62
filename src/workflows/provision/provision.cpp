#include "workflows/provision/provision.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "config/cluster_file.hpp"
#include "health/check/stored_check.hpp"
#include "util/clock.hpp"
#include "util/console.hpp"
#include "util/destination.hpp"
#include "util/enum_names.hpp"
#include "util/format.hpp"
#include "util/json.hpp"
#include "util/json_writer.hpp"
#include "util/machine.hpp"
#include "util/table.hpp"
#include "workflows/provision/bundle.hpp"
#include "workflows/provision/folder.hpp"

namespace muster::provision {
namespace {

constexpr const char* progress_file = "progress";
constexpr const char* facts_file = "facts.json";
constexpr const char* plan_file = "muster-plan.txt";

Fd lock(const ClusterPlatform& platform) {
  make_folder(platform.folder);
  chmod(platform.folder.str().c_str(), 0700);
  const Path path = platform.folder / "lock";
  Fd fd(open(path.str().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!fd) throw InputError("cannot write " + SystemError{errno, path.str()}.message());
  if (!take_lock(fd.get()))
    throw std::runtime_error(fmt("another muster is working on {}; wait for it to end", platform.name));
  return fd;
}

/// Says which step it is, here and in any failure.
void take_step(const cluster::Plan& steps, size_t index, const ClusterPlatform& platform, Seconds wait) {
  Step step = steps[index];
  const std::string place = fmt("step {} of {}, {} {}", index + 1, steps.size(), step.action, step.subject);
  tell(fmt("[{}/{}] {} {}\n", index + 1, steps.size(), step.action, step.subject));
  write_files(platform.folder, {{progress_file, fmt("unfinished\n{}", place)}});
  step.retry = {.attempts = RetryRule::unlimited, .timeout = wait, .backoff = {200ms, 15s}};
  step.explain = [&](const CommandResult& failed) { return platform.diagnose(failed); };
  const auto stopped = [&](const std::string& why) {
    return std::runtime_error(fmt("stopped at {}:\n{}\nRun the same command again to resume.", place, why));
  };
  try {
    cluster::apply_step(step, tell);
  } catch (const InputError&) {
    throw;
  } catch (const TransientError& error) {
    throw stopped(fmt("{}\nThat has not changed after {}; --wait sets how long to wait.", error.what(),
                      duration_text(wait)));
  } catch (const std::runtime_error& error) {
    throw stopped(error.what());
  }
}

/// Each step may learn what later ones need, so the blueprint is made again after it. Gives the last one.
Blueprint take_all_steps(ClusterPlatform& platform, const Path& reports, Seconds wait) {
  Blueprint blueprint = platform.blueprint();
  // Neither a template of an older muster nor the report of an earlier check may be taken for ours.
  for (const auto& [path, content] : blueprint.files) remove_tree(platform.folder / before(path, "/"));
  remove_tree(reports);
  make_folder(reports);
  for (size_t i = 0; i < blueprint.steps.size(); ++i) {
    write_files(platform.folder, blueprint.files);
    take_step(blueprint.steps, i, platform, wait);
    blueprint = platform.blueprint();
  }
  return blueprint;
}

/// Adds a finding to a run that lacks some of the nodes, so that it cannot pass, and notes its verdict.
void conclude(const ClusterPlatform& platform, int expected_nodes, Run& run) {
  if (std::cmp_less(run.nodes.size(), expected_nodes)) {
    run.findings.push_back(
        {.check = check_id::host_reach,
         .status = Status::unknown,
         .cause = "unreported",
         .action = Action::retest,
         .message = fmt("only {} of the cluster's {} nodes reported", run.nodes.size(), expected_nodes)});
  }
  const char* state = "unknown";
  if (run.exit_code() == 0) state = "finished";
  if (run.exit_code() == 1) state = "not fit";
  write_files(platform.folder, {{progress_file, fmt("{}\nthe check of {} gave {}", state,
                                                    iso_time(wall_seconds()), name_of(run.verdict()))}});
}

void write_plan_json(const Blueprint& blueprint, Output& out) {
  JsonWriter json(out);
  json.object([&] {
    json.objects("steps", blueprint.steps, [&](const cluster::Step& step) {
      json.field("action", step.action);
      json.field("subject", step.subject);
      json.field("detail", step.detail);
      json.field("commands", step.commands());
    });
    json.objects("quota", blueprint.machines, [&](const MachineGroup& machines) {
      json.field("purpose", machines.purpose);
      json.field("size", machines.size);
      json.field("machines", machines.count);
      json.field("cores", machines.count * machines.cores_each);
      json.field("spot", machines.spot);
    });
    json.field("notes", blueprint.notes);
  });
  out << "\n";
}

/// Null if the file has no section "cluster".
std::unique_ptr<ClusterPlatform> find_described(const std::string& path, Cluster& cluster) {
  std::unique_ptr<ClusterPlatform> platform;
  cluster = config::load_cluster(path, [&](YamlMap& in) {
    std::string name;
    in.read("platform", name);
    if (const PlatformKind* kind = find_platform(name)) {
      platform = kind->make();
      return platform->read(in);
    }
    in.complain("platform", name.empty()
                                ? "'cluster' needs a 'platform'; choose from " + join(platform_names(), ", ")
                                : fmt("'platform' cannot be '{}'{}", printable(name, 60),
                                      suggestion(name, platform_names())));
    in.ignore_the_rest();
  });
  if (!platform) return nullptr;
  // Its steps hand the file to `muster check` by name, which asks for no acceptance.
  config::require_acceptance(cluster);
  platform->cluster = cluster;
  platform->folder = home_folder() / "clusters" / platform->name;
  return platform;
}

}  // namespace

void write_example(const std::string& platform, const std::string& path) {
  const PlatformKind* kind = find_platform(platform);
  if (kind == nullptr)
    throw InputError(
        fmt("--on cannot be '{}'{}", printable(platform), suggestion(platform, platform_names())));
  // Not writable by others, or muster would refuse to find it.
  const Fd fd(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!fd && errno == EEXIST)
    throw InputError(fmt("{} is there already; move it, or name another file with -o", printable(path)));
  if (!fd ||
      !write_all(fd.get(), embedded_content(deploy_files(), fmt("provision/examples/{}.yaml", kind->name))))
    throw InputError("cannot write " + SystemError{errno, printable(path)}.message());
}

std::unique_ptr<ClusterPlatform> load_platform(const std::string& path) {
  Cluster cluster;
  if (auto platform = find_described(path, cluster)) return platform;
  throw InputError(
      fmt("{}; `muster cluster init --on {}` writes one",
          cluster.file.empty() ? "there is no muster.yaml here" : cluster.file + " has no section 'cluster'",
          join(platform_names(), "|")));
}

JobSite load_job_site(const std::string& path) {
  Cluster cluster;
  std::unique_ptr<ClusterPlatform> platform = find_described(path, cluster);
  if (const Path installed = program_folder() / installed_cluster_file; !platform && installed.exists())
    platform = find_described(installed.str(), cluster);
  if (!platform) return {};
  const Json stored = parse_json_or_null((platform->folder / facts_file).text());
  std::map<std::string, std::string> learned;
  for (const auto& fact : member(stored, "facts").items()) learned[fact.key()] = text_of(fact.value());
  JobSite site = platform->job_site(learned);
  site.file = cluster.file;
  return site;
}

void write_plan(const Blueprint& blueprint, bool json, Output& out) {
  if (json) return write_plan_json(blueprint, out);
  out << cluster::describe(blueprint.steps);
  std::vector<Strings> quota;
  int total = 0;
  for (const MachineGroup& machines : blueprint.machines) {
    const int cores = machines.count * machines.cores_each;
    quota.push_back({fmt("{} cores", cores), fmt("{} x {}", machines.count, machines.size),
                     machines.purpose + (machines.spot ? ", from the quota for Spot instead" : "")});
    if (!machines.spot) total += cores;
  }
  if (!quota.empty())
    out << fmt("\nQuota needed: {} cores in the region, and these in each size's family\n", total);
  for (const std::string& line : align(quota)) out << "    " << line << "\n";
  if (!blueprint.notes.empty()) out << "\n" << join(blueprint.notes, "\n") << "\n";
}

void save_plan(const ClusterPlatform& platform, const Blueprint& blueprint) {
  const Path& folder = platform.folder;
  if (!folder.children().empty() && !(folder / plan_file).exists()) {
    throw InputError(
        fmt("{} holds other files, which a plan could replace; name a new folder", printable(folder.str())));
  }
  write_files(folder, {{plan_file, rendered([&](Output& out) { write_plan(blueprint, false, out); })}});
  write_files(folder, blueprint.files);
}

std::optional<Run> bring_up(ClusterPlatform& platform, const ChangeOptions& options, bool json,
                            const std::function<void()>& before_changes) {
  const health::InspectOptions standards = health::options_for({}, platform.cluster);
  platform.wait = options.wait;
  const Blueprint planned = platform.blueprint();
  // With --yes each step is shown as it is taken, and standard output is left for the report.
  const auto show = [&] {
    if (!options.yes) print_result([&](Output& out) { write_plan(planned, json, out); });
  };
  if (!cluster::confirm(planned.steps, {.yes = options.yes, .say = tell, .show = show})) return std::nullopt;
  before_changes();

  const Fd held = lock(platform);
  const Path folder = platform.folder / "reports";
  const Blueprint made = take_all_steps(platform, folder, options.wait);
  write_file(platform.folder / facts_file, json_text(Json{{"facts", platform.facts_for_jobs()}}, 2) + "\n");
  const Strings reports = files_ending_in(folder, ".json");
  if (reports.empty())
    throw std::runtime_error("the cluster is there, but the check of its nodes left no report");
  Run run = health::judge_files(reports, standards);
  conclude(platform, made.nodes_to_check, run);
  health::store_if_possible(run, platform.cluster);
  tell(fmt("\n{} is made.\n    {}\n\n", platform.name, join(made.next, "\n    ")));
  return run;
}

std::vector<ClusterPart> status_of(ClusterPlatform& platform) {
  std::vector<ClusterPart> parts;
  try {
    parts = platform.status();
  } catch (const std::runtime_error& error) {
    std::string reason = error.what();
    std::ranges::replace(reason, '\n', ' ');
    parts.push_back({platform.name, "cluster", "unknown", false, reason});
  }
  if (const std::string progress = (platform.folder / progress_file).text(); !progress.empty()) {
    const std::string state(before(progress, "\n"));
    parts.push_back({"last run", "muster", state, state == "finished", std::string(after(progress, "\n"))});
  }
  return parts;
}

Listing listing_of(const std::vector<ClusterPart>& parts) {
  Listing listing{"parts", {"name", "kind", "state", "ready", "detail"}};
  for (const ClusterPart& part : parts)
    listing.rows.push_back({part.name, part.kind, part.state, part.ready ? "yes" : "no", part.detail});
  return listing;
}

int exit_code_of(const std::vector<ClusterPart>& parts) {
  if (std::ranges::all_of(parts, &ClusterPart::ready)) return 0;
  const auto is_known_to_be_unready = [](const ClusterPart& part) {
    return !part.ready && part.state != "unknown";
  };
  return std::ranges::any_of(parts, is_known_to_be_unready) ? 1 : 3;
}

void take_down(ClusterPlatform& platform, bool with_storage, const ChangeOptions& options) {
  const Blueprint teardown = platform.teardown(with_storage);
  const auto show = [&] { print_result([&](Output& out) { write_plan(teardown, false, out); }); };
  if (!cluster::confirm(teardown.steps, {.yes = options.yes, .say = tell, .show = show})) return;
  const Fd held = lock(platform);
  for (size_t i = 0; i < teardown.steps.size(); ++i) take_step(teardown.steps, i, platform, options.wait);
  remove_tree(platform.folder);
}

}  // namespace muster::provision
