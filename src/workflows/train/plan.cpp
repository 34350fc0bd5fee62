#include "workflows/train/plan.hpp"

#include <algorithm>

#include "config/cluster_file.hpp"
#include "config/profile_file.hpp"
#include "util/folders.hpp"
#include "util/input/durations.hpp"
#include "util/input/yaml.hpp"
#include "util/machine.hpp"
#include "util/process.hpp"
#include "workflows/train/check_file.hpp"
#include "workflows/train/embedded.hpp"
#include "workflows/train/fine_tuning.hpp"
#include "workflows/train/hardware.hpp"
#include "workflows/train/job_files.hpp"
#include "workflows/train/layout.hpp"
#include "workflows/train/requirements.hpp"
#include "workflows/train/retention.hpp"
#include "workflows/train/run_state.hpp"
#include "workflows/train/secrets.hpp"

namespace muster::train {
namespace {

/// The job's checks run in another folder or on other machines, and need the cluster file's waivers and site
/// checks all the same. A file that was only found is copied, since it may change after it was accepted.
void pass_on_checks(const Cluster& cluster, const std::string& config, Settings& settings,
                    std::map<std::string, std::string>& files) {
  Strings options = settings.list("recovery.check_options");
  std::erase(options, check_file_option);
  const auto names_a_file = [](const std::string& option) { return option.starts_with("--config"); };
  if (std::ranges::any_of(options, names_a_file)) return;
  if (!config.empty() && sees_our_files(settings.choice<Platform>("platform"))) {
    options.push_back("--config=" + absolute(config));
  } else if (!cluster.checks.empty() || !cluster.waivers.empty()) {
    files[check_file_name] = check_file_text(cluster);
    options.emplace_back(check_file_option);
  }
  if (options != settings.list("recovery.check_options")) settings.set("recovery.check_options", options);
}

/// A job that is stopped after 15 seconds instead of 15 minutes loses its work.
void require_units(const Settings& settings) {
  for (const char* key : {"recovery.stall", "recovery.startup", "recovery.diagnose_after"}) {
    if (const Expected<> clear = require_unit("", settings.text(key)); !clear)
      throw settings.mistake(key, trim(clear.error()));
  }
}

/// A name is used for Slurm's job, Helm's release and Kubernetes' pods.
void tidy_name(Settings& settings) {
  std::string name = lower(settings.text("name"));
  std::ranges::replace_if(name, [](char c) { return !is_letter(c) && !is_digit(c); }, '-');
  if (name.empty() || !is_letter(name[0])) name = "job-" + name;
  name.resize(std::min<size_t>(name.size(), 40));
  while (name.ends_with('-')) name.pop_back();
  settings.set("name", name);
}

/// The job runs in its own folder, so what the user names from the current one must be absolute.
void anchor_paths(Settings& settings, Platform platform, const Path& folder) {
  const bool here = sees_our_files(platform);
  const auto anchor = [&](const std::string& path) {
    if (here) return absolute(path);
    return path.starts_with('/') || platform != Platform::kube
               ? path
               : (Path(settings.text("kube.mount")) / path).str();
  };
  const auto anchor_if = [&](const std::string& key, const auto& is_path) {
    Strings values = settings.list(key);
    if (std::ranges::none_of(values, is_path)) return;
    for (std::string& value : values) value = is_path(value) ? anchor(value) : value;
    const bool is_list = settings.all().at(key).is_list || values.size() > 1;
    settings.put(key, is_list ? Setting::of_list(values) : Setting::of_text(values[0]));
  };
  const auto always = [](const std::string& /*value*/) { return true; };
  const auto existing = [&](const std::string& value) { return here && Path(value).exists(); };
  for (const char* key : {"data.input", "data.validation", "data.folder", "image.folder", "code.folder",
                          "workdir", "training.from_checkpoint", "slurm.program"})
    anchor_if(key, always);
  anchor_if("data.path", [](const std::string& value) { return !parse_number(value); });
  anchor_if("data.tokenizer", existing);
  anchor_if("image.name", existing);
  anchor_if("python", [](const std::string& value) { return contains(value, "/"); });
  if (here && settings.choice<Framework>("framework") == Framework::command)
    suggest(settings, "workdir", absolute("."));
  if (here) settings.set("folder", folder.str());
  if (platform == Platform::kube) {
    suggest(settings, "folder", settings.text("name"));
    anchor_if("folder", always);
  }
}

/// What a built-in recipe says of its image does not hold for one of the user's.
void forget_replaced_image(Settings& settings) {
  const auto is_built_in = [&](const char* key) {
    return settings.all().at(key).origin.starts_with("recipe ");
  };
  if (!is_built_in("image.name") && is_built_in("image.architecture")) settings.set("image.architecture", "");
}

void check_environment(const Settings& settings) {
  for (const auto& [key, setting] : settings.all()) {
    if (!key.starts_with("env.") && !key.starts_with("nccl.")) continue;
    const std::string_view name = after(key, ".");
    if (!is_variable(name))
      throw settings.mistake(key, "is not a valid name for a variable; use letters, digits and _");
    if (setting.is_list) throw settings.mistake(key, "takes one value, not a list");
  }
}

void check_fit(const TrainingJob& job, Strings& notes) {
  if (job.platform == Platform::local && job.nodes > 1)
    throw InputError("this machine is one node; for more, add --on slurm, kube or azureml");
  if (job.platform != Platform::slurm && job.spares > 0) {
    notes.emplace_back(job.platform == Platform::kube
                           ? "spares are not held on Kubernetes: any free node replaces a bad one"
                           : "spares are held only on Slurm");
  }
  if (!job.shares_our_files() && job.image.name.empty())
    throw InputError("no image was named for the program; add --set image.name=REGISTRY/IMAGE:TAG");
  if (job.framework == Framework::command) return;
  if (job.hardware.gpus_per_node == 0 && (job.framework == Framework::megatron || job.fused))
    throw InputError(fmt("{} needs a GPU, and {}; mpt-tiny runs without one", job.name,
                         job.platform == Platform::slurm ? "Slurm would give it none" : "would have none"));
  if (job.hardware.gpus_per_node > 0 && job.hardware.memory_gib == 0) {
    throw InputError(
        fmt("muster does not know the GPUs of '{}'; add --set gpu.model=h100 or the like, or set "
            "gpu.memory_gib, gpu.peak_tflops and gpu.nvlink_domain",
            printable(job.gpu_model)));
  }
  if (job.gpu_model == "V100" && (job.precision == "bf16" || job.fused)) {
    throw InputError(
        "V100s have neither bf16 nor FlashAttention; add --set training.precision=fp16 --set "
        "training.kernels=plain");
  }
  const bool amd = job.gpu_model.starts_with("MI") || job.gpu_model.starts_with("RX");
  if (amd && job.platform != Platform::local &&
      job.settings.all().at("image.name").origin.starts_with("recipe "))
    throw InputError(
        "the recipe's image is for NVIDIA GPUs; name one built for ROCm with --set image.name=IMAGE");
}

/// What is missing for the job to be submitted from this machine; empty if nothing is.
std::string lacking_from(const JobSite& site, const TrainingJob& job) {
  const auto after_up = [&](std::string_view what, std::string_view setting) {
    return fmt("the {} is known once `muster cluster up` has finished on this machine; or add --set {}", what,
               setting);
  };
  const bool has_site = !site.platform.empty();
  if (job.platform == Platform::kube && job.kube.muster_image.empty()) {
    if (has_site) return after_up("image that holds muster", "kube.muster_image=REGISTRY/muster:TAG");
    return "the pods need an image that holds muster: build deploy/container/Containerfile.muster, and add "
           "--set kube.muster_image=REGISTRY/muster:TAG";
  }
  if (job.platform == Platform::azureml && has_site && job.azureml.workspace.empty())
    return after_up("workspace", "azureml.workspace=NAME");
  if (job.platform == Platform::slurm && has_site && !is_on_path(cluster::sbatch_command({})[0]))
    return "this machine has no Slurm; log in to the cluster, and run /sched/muster/current/muster there";
  return "";
}

void note_retention(const TrainingJob& job, const Path& folder, Strings& notes) {
  if (job.keep_checkpoints == 0) return;
  if (job.framework == Framework::command)
    notes.push_back(
        fmt("muster keeps the latest {} complete checkpoints, and deletes older ones", job.keep_checkpoints));
  if (job.shares_our_files() && !(folder / protected_list_name).exists() &&
      !(folder / "checkpoints").children().empty())
    notes.push_back(
        fmt("the checkpoints that the folder has now will stay, and be listed in {}", protected_list_name));
}

}  // namespace

JobPlan make_plan(Settings settings, const PlanInputs& inputs) {
  const std::string& config = inputs.config;
  const Cluster cluster = config::load_cluster(config);
  config::require_acceptance(cluster);
  require_units(settings);
  tidy_name(settings);
  forget_replaced_image(settings);
  Remarks remarks;
  const JobSite site = take_from_cluster(cluster, inputs.site, settings, remarks);
  check_environment(settings);
  refuse_secrets(settings);
  const Path folder = inputs.folder.empty() ? usual_folder(site, settings) : Path(absolute(inputs.folder));
  const SchedulerFacts facts = inputs.asks_scheduler ? ask_scheduler(settings, remarks) : SchedulerFacts();
  resolve_hardware(facts, settings, remarks);
  if (settings.choice<Platform>("platform") == Platform::kube)
    fit_to_kubernetes(site, facts.kube, settings, remarks);
  if (lower(settings.text("training.keep_checkpoints")) == "auto")
    settings.set("training.keep_checkpoints", static_cast<double>(usual_checkpoints_kept));
  anchor_paths(settings, settings.choice<Platform>("platform"), folder);
  std::map<std::string, std::string> files;
  pass_on_checks(cluster, config, settings, files);
  const std::string given_profile = settings.text("profile");
  // The nodes check themselves against the profile, and may not see the user's file.
  if (!given_profile.empty() &&
      embedded_content(config::profile_files(), lower(given_profile) + ".yaml").empty()) {
    files["profile.yaml"] = read_yaml_file(given_profile);
    settings.set("profile", (folder / "profile.yaml").str());
  }

  TrainingJob job(settings);
  check_fit(job, remarks.notes);
  require_architecture(job, site);
  check_rdma(job, given_profile, remarks);
  remarks.notes =
      remarks.notes + fit_to_starting_checkpoint(job, folder) + model_notes(settings, job.framework);
  std::optional<Estimate> cost;
  if (job.framework != Framework::command) {
    // LLM Foundry recomputes through FSDP, which needs several GPUs.
    if (job.framework == Framework::foundry && job.ranks() == 1) job.layout.recompute = false;
    record_layout(choose_layout(job), settings);
    job = TrainingJob(settings);
    if (job.model.unknown_keys.empty()) cost = estimate(job, job.layout);
  }
  const bool has_its_folder = inputs.to_submit || !inputs.folder.empty();
  require_storage(job, cost ? cost->checkpoint : 0, site, facts, has_its_folder ? folder : Path());
  const std::string lacking = lacking_from(site, job);
  if (!lacking.empty() && inputs.to_submit) throw InputError(lacking);
  if (!lacking.empty()) remarks.notes.push_back(lacking);
  note_retention(job, folder, remarks.notes);
  files.merge(job_files(job, files, folder));
  return {std::move(job),  cost, std::move(remarks.notes), std::move(remarks.warnings), folder,
          std::move(files)};
}

void write_plan(const JobPlan& plan) {
  constexpr std::string_view plan_mark = "# Written by `muster train plan`";
  const bool ours = (plan.folder / "job.yaml").text().starts_with(plan_mark);
  for (const auto& [name, content] : plan.files) {
    if (!ours && (plan.folder / name).exists()) {
      throw InputError(
          fmt("{} was not written by muster, and would be overwritten; choose another folder with -o",
              printable((plan.folder / name).str())));
    }
  }
  if (const std::string job = liveness_of(plan.folder).holder; !job.empty())
    throw InputError(fmt("{} is in use by {}; end that first, or choose another folder with -o",
                         printable(plan.folder.str()), job));
  write_file(plan.folder / "job.yaml", plan.files.at("job.yaml"));
  for (const auto& [name, content] : plan.files) write_file(plan.folder / name, content);
  if (plan.job.platform != Platform::azureml) return;
  const auto copied =
      run_program({"sh", "-s", own_program(), (plan.folder / "muster").str()}, 5min, fill("bundle.sh", {}));
  if (!copied || !copied->ok())
    throw std::runtime_error("cannot copy muster into the job: " + failure_of(copied));
}

}  // namespace muster::train
