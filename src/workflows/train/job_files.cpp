#include "workflows/train/job_files.hpp"

#include <algorithm>
#include <set>

#include "cluster/slurm/commands.hpp"
#include "cluster/slurm/jobs.hpp"
#include "model/labels.hpp"
#include "model/nccl_topology.hpp"
#include "util/machine.hpp"
#include "workflows/train/embedded.hpp"
#include "workflows/train/frameworks.hpp"
#include "workflows/train/stages.hpp"

namespace muster::train {
namespace {

constexpr std::string_view heading = "# Written by `muster train plan`.";

/// A process that starts a node's ranks itself needs all of its CPUs.
bool binds_ranks(const TrainingJob& job) {
  return job.binds_cpus && job.hardware.gpus_per_node > 0 && !job.one_process_per_node;
}

std::string rank_script(const TrainingJob& job) {
  Strings lines;
  const Settings profile = job.settings.under("nccl");
  const Settings own = job.settings.under("env");
  for (const auto& [name, setting] : profile.all()) {
    if (!own.has(name) && !profile.text(name).empty())
      lines.push_back(shell_words({"offer", name, profile.text(name)}));
  }
  for (const auto& [name, setting] : own.all()) {
    if (!setting.values.empty()) lines.push_back(fmt("export {}={}", name, shell_words({own.text(name)})));
  }
  if (binds_ranks(job)) lines.emplace_back("bind_cpus");
  if (job.nodes > 1 && job.hardware.gpus_per_node > 0) lines.emplace_back("expect_rdma");
  if (!job.workdir.empty()) lines.push_back("MUSTER_WORKDIR=" + shell_words({job.workdir}));
  // Each goes on the line after its comment.
  return fill("rank.sh", {{"environment", "The profile's settings, then the recipe's.\n" + join(lines, "\n")},
                          {"command", "The program.\nexec " + command_line(job)}});
}

cluster::SlurmResources slurm_resources(const TrainingJob& job, bool prepare_only) {
  const SlurmSettings& slurm = job.slurm;
  return {.partition =
              prepare_only && !slurm.prepare_partition.empty() ? slurm.prepare_partition : slurm.partition,
          .access = slurm.access,
          .gpus_per_node = prepare_only ? 0 : static_cast<int>(job.hardware.gpus_per_node),
          .exclusive = true,
          .time_limit = slurm.time};
}

std::string sbatch_script(const TrainingJob& job, const Path& folder, bool prepare_only) {
  // Slurm takes these in the path of its output for a pattern, even in the part that comes from --chdir.
  const bool patterned = folder.str().find_first_of("%\\") != std::string::npos;
  Strings options{"--job-name=" + job.name + (prepare_only ? "-prepare" : ""),
                  fmt("--nodes={}", prepare_only ? 1 : job.nodes + job.spares),
                  fmt("--ntasks-per-node={}", prepare_only ? 1 : job.processes_per_node()),
                  "--chdir=" + folder.str(),
                  patterned ? "--output=/dev/null" : "--output=slurm-%j.out",
                  "--open-mode=append",
                  "--requeue"};
  if (!prepare_only) options.emplace_back("--no-kill");
  for (const std::string& option : job.slurm.options) {
    if (!option.starts_with("--") || shell_words({std::string(before(option, "="))}).starts_with('\''))
      throw job.settings.mistake("slurm.options",
                                 fmt("takes options such as --qos=high, not '{}'", printable(option)));
  }
  options = options + cluster::resource_options(slurm_resources(job, prepare_only)) + job.slurm.options;
  for (std::string& option : options) option = cluster::sbatch_directive(option);
  const char* redirect = patterned ? R"( >>"slurm-$SLURM_JOB_ID.out" 2>&1)" : "";
  return fill("job.sbatch",
              {{"options", join(options, "\n")},
               {"command", shell_words(supervisor_command(job, folder, prepare_only)) + redirect}});
}

Setting mapping(const JobFiles& entries) {
  Setting setting;
  for (const auto& [key, text] : entries) setting.value[key] = YamlValue::of_text(text);
  return setting;
}

void add_placement(const TrainingJob& job, Settings& values) {
  const KubeSettings& kube = job.kube;
  const bool fits_a_clique = job.ranks() <= job.hardware.nvlink_domain;
  if (!kube.claim_template.empty()) {
    values.put("nvlink.enabled", Setting::of_word("true"));
    values.put("nvlink.oneClique", Setting::of_word(fits_a_clique ? "true" : "false"));
    if (kube.claim_template != "own") values.set("nvlink.claimTemplate", kube.claim_template);
  }
  if (kube.topology.empty()) return;
  values.set("kueue.topology", kube.topology);
  if (kube.topology == clique_label && fits_a_clique)
    values.put("kueue.topologyRequired", Setting::of_word("true"));
}

std::string chart_values(const TrainingJob& job, const JobFiles& files) {
  Settings values;
  for (const auto& [key, text] : {std::pair("image", job.image.name),
                                  {"musterImage", job.kube.muster_image},
                                  {"gpuResource", job.kube.gpu_resource},
                                  {"rdma.resource", job.kube.rdma_resource},
                                  {"storage.claim", job.kube.claim},
                                  {"storage.mount", job.kube.mount},
                                  {"kueue.queueName", job.kube.queue},
                                  {"secret", job.kube.secret}}) {
    if (!text.empty()) values.set(key, text);
  }
  add_placement(job, values);
  values.set("nodes", static_cast<double>(job.nodes));
  values.set("gpusPerNode", static_cast<double>(job.hardware.gpus_per_node));
  values.set("rdma.count", static_cast<double>(job.kube.rdma_count));
  JobFiles labels;
  for (const std::string& label : job.kube.selector) {
    if (!contains(label, "="))
      throw job.settings.mistake("kube.selector",
                                 fmt("takes labels such as pool=gpu, not '{}'", printable(label)));
    labels.emplace(before(label, "="), after(label, "="));
  }
  values.put("nodeSelector", mapping(labels));
  values.put("files", mapping(files));
  return fmt("{} Values for the chart in chart/.\n{}", heading, values.yaml());
}

std::string azureml_job(const TrainingJob& job) {
  const std::string storage = job.azureml.storage.empty()
                                  ? "azureml://datastores/workspaceblobstore/paths/muster/" + job.name
                                  : job.azureml.storage;
  return fill("azureml.yaml", {{"name", yaml_quoted(job.name)},
                               {"image", yaml_quoted(job.image.name)},
                               {"compute", yaml_quoted("azureml:" + job.azureml.compute)},
                               {"nodes", std::to_string(job.nodes)},
                               {"storage", yaml_quoted(storage)}});
}

/// Enroot reads mounts as fields of an fstab, so a path with a space or comma is reached through a parent.
std::string mountable(const std::string& path) {
  const size_t odd = path.find_first_of(" \t\n,:\\$#'\"*?[`");
  const std::string above = odd == std::string::npos ? path : path.substr(0, path.rfind('/', odd));
  if (!above.empty() && above != "/") return above;
  throw InputError(fmt("pyxis cannot mount '{}'; put it below a folder with a plain name", printable(path)));
}

std::set<std::string> paths_to_mount(const TrainingJob& job, const Path& folder) {
  std::set<std::string> paths{mountable(folder.str())};
  for (const std::string& path :
       {job.data.folder, job.data.tokenizer, job.code.folder, job.workdir, job.from_checkpoint}) {
    if (path.starts_with('/')) paths.insert(mountable(path));
  }
  for (const std::string& path : job.data.path) {
    if (path.starts_with('/')) paths.insert(mountable(Path(path).parent().str()));
  }
  // Such as NCCL's topology file, which comes with the machine.
  const Settings profile = job.settings.under("nccl");
  for (const auto& [name, setting] : profile.all()) {
    const std::string value = profile.text(name);
    if (value.starts_with('/') && Path(value).exists()) paths.insert(mountable(value));
  }
  return paths;
}

/// A path that pyxis cannot mount is refused when the job is planned, not hours later when it starts.
void validate_mounts(const TrainingJob& job, const Path& folder) {
  if (job.uses_pyxis()) paths_to_mount(job, folder);
}

}  // namespace

Strings supervisor_command(const TrainingJob& job, const Path& folder, bool prepare_only) {
  const bool has_own = job.platform == Platform::slurm && !job.slurm.program.empty();
  Strings command{has_own ? job.slurm.program : own_program(), "train", "run", folder.str()};
  if (prepare_only) command.emplace_back("--prepare-only");
  return command;
}

Strings container_options(const TrainingJob& job, const Path& folder) {
  if (!job.uses_pyxis()) return {};
  Strings mounts = job.image.mounts;
  for (const std::string& path : paths_to_mount(job, folder)) mounts.push_back(path + ":" + path);
  const std::string image = image_path(job);
  return {"--container-image=" + within(folder, image).str(), "--container-mounts=" + join(mounts, ","),
          "--no-container-mount-home"};
}

JobFiles job_files(const TrainingJob& job, const JobFiles& extra, const Path& folder) {
  JobFiles files = extra;
  files["job.yaml"] = fmt("{} The recipe, with every choice made.\n{}", heading, job.settings.yaml());
  files["rank.sh"] = rank_script(job);
  if (binds_ranks(job)) files["gpu_cpus.sh"] = fill("gpu_cpus.sh", {});
  const std::string topology_file = job.settings.text("nccl.NCCL_TOPO_FILE");
  if (std::string text = nccl_topology_for(topology_file); !text.empty())
    files[std::string(base_name(topology_file))] = std::move(text);
  if (job.framework == Framework::foundry)
    files["foundry.yaml"] = fmt("{}\n{}", heading, foundry_config(job));
  if (job.platform == Platform::slurm) {
    validate_mounts(job, folder);
    files["train.sbatch"] = sbatch_script(job, folder, false);
    if (!stages_of(job).empty()) files["prepare.sbatch"] = sbatch_script(job, folder, true);
  } else if (job.platform == Platform::kube) {
    files["bundle.sh"] = fill("bundle.sh", {});
    std::string values = chart_values(job, files);
    files["values.yaml"] = std::move(values);
    for (const EmbeddedFile& file : training_chart_files()) files[fmt("chart/{}", file.name)] = file.content;
  } else if (job.platform == Platform::azureml) {
    files["azureml.yaml"] = azureml_job(job);
  }
  return files;
}

}  // namespace muster::train
