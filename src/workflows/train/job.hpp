// A recipe's settings, with those that muster computes with checked and typed.
#pragma once

#include <array>

#include "model/cluster.hpp"
#include "util/files.hpp"
#include "workflows/train/model_shape.hpp"
#include "workflows/train/settings.hpp"

namespace muster::train {

enum class Framework : uint8_t { megatron, foundry, command };
constexpr auto names_of(Framework /*tag*/) { return std::array{"megatron", "foundry", "command"}; }

enum class Platform : uint8_t { local, slurm, kube, azureml };
constexpr auto names_of(Platform /*tag*/) { return std::array{"local", "slurm", "kube", "azureml"}; }

/// Whether the scheduler is this machine's, and so sees its files.
constexpr bool sees_our_files(Platform platform) {
  return platform == Platform::local || platform == Platform::slurm;
}

/// How checkpoints are named, and how a complete one is told.
enum class CheckpointStyle : uint8_t { megatron, composer, steps };
constexpr auto names_of(CheckpointStyle /*tag*/) { return std::array{"megatron", "composer", "steps"}; }

struct Hardware {
  /// Zero trains on the CPU.
  int64_t gpus_per_node = 0;
  double memory_gib = 0;
  double peak_tflops = 0;
  /// The GPUs that reach each other over NVLink or xGMI.
  int64_t nvlink_domain = 1;
};

/// Zero, or nothing, is yet to be chosen.
struct ParallelLayout {
  int64_t tensor = 0;
  int64_t pipeline = 0;
  int64_t data = 0;
  int64_t context = 0;
  /// Experts are divided among the data- and context-parallel ranks, so this takes no further GPUs.
  int64_t expert = 0;
  /// The runs of layers on each pipeline rank; more than one interleaves the schedule.
  int64_t virtual_stages = 0;
  int64_t global_batch = 0;
  int64_t micro_batch = 0;
  std::optional<bool> recompute;
};

// The sections of a recipe. recipes/defaults.yaml explains each key.

struct DataSettings {
  Strings path;
  Strings input;
  Strings validation;
  std::string source;
  std::string mirror;
  std::string split;
  std::string validation_split;
  std::string limit;
  std::string tokenizer;
  std::string folder;
  Strings fetch_options;
  Strings tokenize_options;
};

struct CodeSettings {
  std::string repository;
  std::string revision;
  std::string folder;
};

struct ImageSettings {
  std::string name;
  std::string folder;
  Strings mounts;
  Strings options;
};

struct RecoverySettings {
  int64_t max_restarts = 0;
  /// Zero waits for ever.
  Seconds stall = 0s;
  Seconds startup = 0s;
  /// How long a step may be overdue before a passive diagnosis starts. Zero starts none.
  Seconds diagnose_after = 0s;
  Strings check_options;
};

struct SlurmSettings {
  std::string partition;
  std::string prepare_partition;
  SlurmAccess access;
  std::string time;
  Strings options;
  std::string program;
};

struct KubeSettings {
  std::string name_space;
  std::string queue;
  std::string muster_image;
  std::string claim;
  std::string mount;
  std::string secret;
  Strings selector;
  std::string gpu_resource;
  std::string rdma_resource;
  int64_t rdma_count = 0;
  Strings values;
  std::string kubeconfig;
  /// Empty for none, and "own" for a ComputeDomain of the job's.
  std::string claim_template;
  /// Empty for none.
  std::string topology;
};

struct AzureMlSettings {
  std::string compute;
  std::string workspace;
  std::string resource_group;
  std::string storage;
  std::string subscription;
};

struct TrainingJob {
  /// Throws InputError.
  explicit TrainingJob(Settings given);

  int64_t processes_per_node() const { return one_process_per_node ? 1 : ranks_per_node(); }
  int64_t ranks_per_node() const { return std::max<int64_t>(hardware.gpus_per_node, 1); }
  int64_t ranks() const { return nodes * ranks_per_node(); }
  bool shares_our_files() const { return sees_our_files(platform); }
  bool uses_pyxis() const { return platform == Platform::slurm && !image.name.empty(); }

  /// As they were given: for job.yaml, for the place of a mistake, and for the sections that take any key.
  Settings settings;
  std::string name;
  Framework framework;
  Platform platform;
  CheckpointStyle checkpoints;
  int64_t nodes;
  int64_t spares;
  bool one_process_per_node;
  /// Transformer Engine and FlashAttention, not PyTorch's own operations.
  bool fused;
  /// Tensor-parallel ranks also divide the activations between their matrices.
  bool sequence_parallel;
  std::string precision;
  ModelShape model;
  /// The Megatron checkpoint to fine-tune, if any.
  std::string from_checkpoint;
  Hardware hardware;
  ParallelLayout layout;
  /// Zero if a command of the user's does not say.
  int64_t steps;
  int64_t save_every;
  int64_t log_every;
  Strings command;
  std::string workdir;
  std::string python;
  std::string profile;
  std::string folder;
  std::string gpu_model;
  /// Zero to estimate it.
  double mfu;
  DataSettings data;
  CodeSettings code;
  ImageSettings image;
  RecoverySettings recovery;
  SlurmSettings slurm;
  KubeSettings kube;
  AzureMlSettings azureml;
  /// Zero keeps them all.
  int64_t keep_checkpoints;
  bool binds_cpus;
  /// Of the nodes, as uname gives it; empty if it is not known.
  std::string architecture;
};

/// The job that `muster train plan` wrote into this folder.
TrainingJob load_job(const Path& folder);

}  // namespace muster::train
