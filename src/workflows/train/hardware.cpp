#include "workflows/train/hardware.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "config/profile_file.hpp"
#include "util/input/yaml.hpp"
#include "util/process.hpp"
#include "workflows/train/embedded.hpp"

namespace muster::train {
namespace {

bool is_auto(const Settings& settings, const std::string& key) {
  return settings.text(key).empty() || lower(settings.text(key)) == "auto";
}

GpuType choose_type(const Settings& settings, const Profile& profile, const SchedulerFacts& facts,
                    Strings& notes) {
  if (!is_auto(settings, "gpu.model")) {
    const auto named = find_gpu_type(settings.text("gpu.model"));
    return named.value_or(GpuType{settings.text("gpu.model"), {.gpus_per_node = 8}});
  }
  const bool local = settings.choice<Platform>("platform") == Platform::local;
  if (local) {
    GpuType here = local_gpus();
    if (here.hardware.gpus_per_node > 0) return here;
  }
  if (!profile.name.empty())
    return find_gpu_type(profile.name).value_or(GpuType{profile.name, {.gpus_per_node = 8}});
  if (const auto named = find_gpu_type(facts.gpu_type); named && settings.text("gpu.per_node") != "0") {
    notes.push_back(fmt("Slurm calls the GPUs '{}', so the plan is for {}, with NCCL's own defaults",
                        printable(facts.gpu_type), named->name));
    return *named;
  }
  if (settings.text("gpu.per_node") == "0" ||
      (local && settings.choice("gpu.required", {"true", "false"}) == "false"))
    return {"CPU", {}};
  notes.emplace_back(
      local ? "this machine has no NVIDIA GPU, so the plan is for a node of H100s"
            : "no --profile is given, so the plan is for nodes of H100s, with NCCL's own defaults");
  return *find_gpu_type("h100");
}

void resolve_kube_devices(const Profile& profile, const GpuType& type, Settings& settings) {
  if (profile.assumed.gpu_vendor == "amd") suggest(settings, "kube.gpu_resource", "amd.com/gpu");
  const auto taken = static_cast<double>(settings.count("gpu.per_node", 0, 64));
  if (is_auto(settings, "kube.rdma_count")) {
    const double gpus = profile.gpus.value_or(0);
    settings.set("kube.rdma_count", gpus > 0 ? std::ceil(profile.rdma_ports.value_or(0) * taken / gpus) : 0);
  }
  const bool joins_nodes = profile.assumed.imex.value_or(
      type.hardware.nvlink_domain > type.hardware.gpus_per_node && !type.architecture.empty());
  suggest(settings, "kube.claim_template", joins_nodes && taken > 0 ? "own" : "none");
}

void resolve_architecture(const Profile& profile, const GpuType& type, const SchedulerFacts& facts,
                          Settings& settings) {
  suggest(settings, "architecture", facts.architecture);
  suggest(settings, "architecture", type.architecture);
  // Most profiles are of a GPU that either kind of processor may have.
  if (!profile.vm_sizes.empty() || profile.assumed.architecture != Assumptions().architecture)
    suggest(settings, "architecture", profile.assumed.architecture);
  if (facts.architecture.empty()) settings.choice("architecture", {"auto", "x86_64", "aarch64"});
}

}  // namespace

std::optional<GpuType> find_gpu_type(std::string_view name) {
  std::string wanted = lower(name);
  std::ranges::replace(wanted, ' ', '-');
  std::optional<GpuType> found;
  const auto read_type = [&](YamlMap& in) {
    GpuType type;
    Strings parts;
    in.read("name", type.name);
    in.read("match", parts);
    in.read("architecture", type.architecture);
    const auto number = [&](const char* key) {
      std::optional<double> value;
      in.read(key, value);
      return value.value_or(0);
    };
    type.hardware = {static_cast<int64_t>(number("per_node")), number("memory_gib"), number("peak_tflops"),
                     static_cast<int64_t>(number("nvlink_domain"))};
    if (!found && std::ranges::any_of(parts, [&](const std::string& part) { return contains(wanted, part); }))
      found = type;
  };
  YamlMap::read_document("gpus.yaml", std::string(embedded_content(train_files(), "gpus.yaml")),
                         [&](YamlMap& top) { top.each("gpus", read_type); });
  return found;
}

GpuType local_gpus() {
  const auto answer =
      run_program({"nvidia-smi", "--query-gpu=memory.total,name", "--format=csv,noheader,nounits"}, 20s);
  if (!answer || !answer->ok() || !leading_number(answer->output)) return {};
  const std::string name = printable(after(before(answer->output, "\n"), ","));
  GpuType type = find_gpu_type(name).value_or(GpuType{name, {}});
  type.hardware.memory_gib = std::floor(*leading_number(answer->output) / 1024 * 10) / 10;
  size_t count = split(trim(answer->output), '\n').size();
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    // CUDA stops at the first entry that is no GPU, such as -1.
    const auto entries = split(visible, ',');
    const auto end = std::ranges::find_if(
        entries, [](std::string_view e) { return trim(e).empty() || trim(e)[0] == '-'; });
    count = std::min(count, static_cast<size_t>(end - entries.begin()));
  }
  type.hardware.gpus_per_node = static_cast<int64_t>(count);
  return type;
}

void resolve_hardware(const SchedulerFacts& facts, Settings& settings, Remarks& remarks) {
  const Profile profile =
      settings.text("profile").empty() ? Profile() : config::load_profile(settings.text("profile"));
  GpuType type = choose_type(settings, profile, facts, remarks.notes);
  const bool stays_in_a_node = type.hardware.nvlink_domain <= type.hardware.gpus_per_node;
  const bool measured = settings.choice<Platform>("platform") == Platform::local;
  if (profile.gpus && (!measured || local_gpus().hardware.gpus_per_node == 0))
    type.hardware.gpus_per_node = static_cast<int64_t>(*profile.gpus);
  if (facts.gpus_per_node > 0 && type.hardware.gpus_per_node > 0) {
    if (profile.gpus && facts.gpus_per_node != type.hardware.gpus_per_node) {
      remarks.notes.push_back(fmt("the scheduler's nodes have {}, though the profile has {}",
                                  count_of(facts.gpus_per_node, "GPU"), type.hardware.gpus_per_node));
    }
    type.hardware.gpus_per_node = facts.gpus_per_node;
    if (stays_in_a_node)
      type.hardware.nvlink_domain = std::min(type.hardware.nvlink_domain, facts.gpus_per_node);
  }

  const Hardware& has = type.hardware;
  if (is_auto(settings, "gpu.per_node")) settings.set("gpu.per_node", static_cast<double>(has.gpus_per_node));
  for (const auto& [key, value] : {std::pair("gpu.memory_gib", has.memory_gib),
                                   {"gpu.peak_tflops", has.peak_tflops},
                                   {"gpu.nvlink_domain", static_cast<double>(has.nvlink_domain)}}) {
    if (is_auto(settings, key) && value > 0) settings.set(key, value);
  }
  settings.set("gpu.model", type.name);
  for (const auto& [name, value] : profile.nccl_environment) {
    if (!settings.has("nccl." + name)) settings.set("nccl." + name, value);
  }
  if (settings.choice<Platform>("platform") == Platform::kube) resolve_kube_devices(profile, type, settings);
  resolve_architecture(profile, type, facts, settings);
}

}  // namespace muster::train
