#include "workflows/train/job.hpp"

#include <algorithm>

#include "workflows/train/recipe.hpp"

namespace muster::train {
namespace {

constexpr int64_t million = 1'000'000;

ParallelLayout read_layout(const Settings& in) {
  const std::string recompute = in.choice("training.recompute", {"auto", "none", "full"});
  return {in.count("parallel.tensor", 1, million),
          in.count("parallel.pipeline", 1, million),
          in.count("parallel.data", 1, million),
          in.count("parallel.context", 1, million),
          in.count("parallel.expert", 1, million),
          in.count("parallel.virtual", 1, million),
          in.count("batch.global", 1, 100 * million),
          in.count("batch.micro", 1, million),
          recompute == "auto" ? std::nullopt : std::optional(recompute == "full")};
}

CheckpointStyle read_checkpoint_style(const Settings& in, Framework framework) {
  if (framework == Framework::command) return in.choice<CheckpointStyle>("training.checkpoints");
  return framework == Framework::megatron ? CheckpointStyle::megatron : CheckpointStyle::composer;
}

DataSettings read_data_settings(const Settings& in) {
  return {.path = in.list("data.path"),
          .input = in.list("data.input"),
          .validation = in.list("data.validation"),
          .source = in.text("data.source"),
          .mirror = in.text("data.mirror"),
          .split = in.text("data.split"),
          .validation_split = in.text("data.validation_split"),
          .limit = in.text("data.limit"),
          .tokenizer = in.text("data.tokenizer"),
          .folder = in.text("data.folder"),
          .fetch_options = in.list("data.fetch_options"),
          .tokenize_options = in.list("data.tokenize_options")};
}

CodeSettings read_code_settings(const Settings& in) {
  return {.repository = in.text("code.repository"),
          .revision = in.text("code.revision"),
          .folder = in.text("code.folder")};
}

ImageSettings read_image_settings(const Settings& in) {
  return {.name = in.text("image.name"),
          .folder = in.text("image.folder"),
          .mounts = in.list("image.mounts"),
          .options = in.list("image.options")};
}

RecoverySettings read_recovery_settings(const Settings& in) {
  return {.max_restarts = in.count("recovery.max_restarts", 0, 1000),
          .stall = in.duration("recovery.stall"),
          .startup = in.duration("recovery.startup"),
          .diagnose_after = in.duration("recovery.diagnose_after"),
          .check_options = in.list("recovery.check_options")};
}

SlurmSettings read_slurm_settings(const Settings& in) {
  return {.partition = in.text("slurm.partition"),
          .prepare_partition = in.text("slurm.prepare_partition"),
          .access = {in.text("slurm.account"), in.text("slurm.qos"), in.text("slurm.reservation")},
          .time = in.text("slurm.time"),
          .options = in.list("slurm.options"),
          .program = in.text("slurm.program")};
}

/// A plan leaves no "auto", so that stands only in the job of a muster that did not know the key.
std::string text_or_none(const Settings& in, const std::string& key) {
  return contains(Strings{"auto", "none"}, lower(in.text(key))) ? "" : in.text(key);
}

int64_t read_checkpoints_kept(const Settings& in) {
  const std::string key = "training.keep_checkpoints";
  if (contains(Strings{"all", "auto"}, lower(in.text(key)))) return 0;
  if (const auto count = parse_integer(in.text(key)); count >= 1 && count <= million) return *count;
  throw in.mistake(key,
                   fmt("must be 'all', or a whole number from 1; not '{}'", printable(in.text(key), 60)));
}

KubeSettings read_kube_settings(const Settings& in) {
  return {.name_space = in.text("kube.namespace"),
          .queue = in.text("kube.queue"),
          .muster_image = in.text("kube.muster_image"),
          .claim = in.text("kube.claim"),
          .mount = in.text("kube.mount"),
          .secret = in.text("kube.secret"),
          .selector = in.list("kube.selector"),
          .gpu_resource = in.text("kube.gpu_resource"),
          .rdma_resource = in.text("kube.rdma_resource"),
          .rdma_count = in.count("kube.rdma_count", 0, 1000),
          .values = in.list("kube.values"),
          .kubeconfig = in.text("kube.kubeconfig"),
          .claim_template = text_or_none(in, "kube.claim_template"),
          .topology = text_or_none(in, "kube.topology")};
}

AzureMlSettings read_azureml_settings(const Settings& in) {
  return {.compute = in.text("azureml.compute"),
          .workspace = in.text("azureml.workspace"),
          .resource_group = in.text("azureml.resource_group"),
          .storage = in.text("azureml.storage"),
          .subscription = in.text("azureml.subscription")};
}

}  // namespace

TrainingJob::TrainingJob(Settings given)
    : settings(std::move(given)),
      name(settings.text("name")),
      framework(settings.choice<Framework>("framework")),
      platform(settings.choice<Platform>("platform")),
      checkpoints(read_checkpoint_style(settings, framework)),
      nodes(std::max<int64_t>(settings.count("nodes", 1, 100000), 1)),
      spares(settings.count("spares", 0, 10000)),
      one_process_per_node(settings.choice("launch", {"gpu", "node"}) == "node"),
      fused(settings.choice("training.kernels", {"fused", "plain"}) == "fused"),
      sequence_parallel(fused && (!settings.has("megatron.sequence-parallel") ||
                                  is_on(settings, "megatron.sequence-parallel"))),
      precision(settings.choice("training.precision", {"bf16", "fp16", "fp32"})),
      model(read_model(settings, framework)),
      from_checkpoint(settings.text("training.from_checkpoint")),
      hardware{settings.count("gpu.per_node", 0, 64), settings.number("gpu.memory_gib", 10000),
               settings.number("gpu.peak_tflops", million),
               std::max<int64_t>(settings.count("gpu.nvlink_domain", 1, 10000), 1)},
      layout(read_layout(settings)),
      steps(settings.count("training.steps", 1, 2000 * million)),
      save_every(settings.count("training.save_every", 1, 2000 * million)),
      log_every(settings.count("training.log_every", 1, 2000 * million)),
      command(settings.list("command")),
      workdir(settings.text("workdir")),
      python(settings.text("python")),
      profile(settings.text("profile")),
      folder(settings.text("folder")),
      gpu_model(settings.text("gpu.model")),
      mfu(settings.number("gpu.mfu", 1)),
      data(read_data_settings(settings)),
      code(read_code_settings(settings)),
      image(read_image_settings(settings)),
      recovery(read_recovery_settings(settings)),
      slurm(read_slurm_settings(settings)),
      kube(read_kube_settings(settings)),
      azureml(read_azureml_settings(settings)),
      keep_checkpoints(read_checkpoints_kept(settings)),
      binds_cpus(settings.choice("gpu.bind_cpus", {"true", "false"}) == "true"),
      architecture(text_or_none(settings, "architecture")) {
  if (framework == Framework::command) {
    if (command.empty())
      throw InputError(
          "no program to run was given; put it after --, as in `muster train plan command -- python "
          "train.py`");
    return;
  }
  if (one_process_per_node) throw settings.mistake("launch", "can be 'node' only with 'framework: command'");
  for (const char* key : {"training.steps", "training.save_every", "training.log_every"}) {
    if (settings.count(key, 1, 2000 * million) == 0) throw InputError(fmt("the recipe needs {}", key));
  }
}

TrainingJob load_job(const Path& folder) {
  const Path file = folder / "job.yaml";
  if (!file.exists())
    throw InputError(
        fmt("{} holds no job.yaml; write one with `muster train plan -o`", printable(folder.str())));
  return TrainingJob(load_recipe(file.str(), {}));
}

}  // namespace muster::train
