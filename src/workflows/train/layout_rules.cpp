// The rules are those of Megatron's validate_args(), TransformerConfig and MoELayer.
#include "workflows/train/layout_rules.hpp"

#include <algorithm>
#include <numeric>

namespace muster::train {
namespace {

/// muster divides a sequence no further than this by itself, since attention must hide the ring's traffic.
constexpr int64_t least_context_tokens = 4096;

/// Says why the size cannot work, in words that follow "which"; or nothing.
using SizeRule = std::string (*)(const TrainingJob&, int64_t);

std::string fault_of_tensor_size(const TrainingJob& job, int64_t size) {
  const ModelShape& model = job.model;
  if (model.heads % size != 0) return fmt("does not divide {} heads", model.heads);
  if (model.key_value_heads % size != 0)
    return fmt("does not divide {} key and value heads", model.key_value_heads);
  if (model.feed_forward % size != 0) return fmt("does not divide the MLP's width of {}", model.feed_forward);
  if (job.sequence_parallel && model.sequence % size != 0)
    return fmt("does not divide the sequence of {}", model.sequence);
  if (model.experts > 0 && !job.sequence_parallel)
    return "with experts needs sequence parallelism, and so training.kernels=fused";
  // Groups are runs of ranks, so one stays within an NVLink domain only if its size divides the domain's.
  const int64_t domain = job.hardware.nvlink_domain;
  const int64_t room = domain <= job.ranks_per_node() ? std::gcd(domain, job.ranks_per_node()) : domain;
  if (room % size == 0) return "";
  return fmt("does not fit NVLink domains of {} GPUs, with {} GPUs a node", domain, job.ranks_per_node());
}

std::string fault_of_stage_count(const TrainingJob& job, int64_t size) {
  return job.model.layers % size == 0 ? "" : fmt("does not divide {} layers", job.model.layers);
}

std::string fault_of_context_size(const TrainingJob& job, int64_t size) {
  if (!job.fused) return "needs training.kernels=fused";
  if (job.model.sequence % (2 * size) == 0) return "";
  return fmt("does not divide half the sequence of {}", job.model.sequence);
}

std::string fault_of_expert_size(const TrainingJob& job, int64_t size) {
  if (job.model.experts == 0) return "needs a model with experts (megatron.num-experts)";
  if (job.precision == "fp16") return "Megatron does not allow with fp16";
  return job.model.experts % size == 0 ? "" : fmt("does not divide {} experts", job.model.experts);
}

/// Every size that passes the rule divides `multiple`.
Numbers sizes_that_work(const TrainingJob& job, SizeRule rule, int64_t multiple) {
  if (job.framework != Framework::megatron) return {1};
  Numbers sizes = divisors(std::max<int64_t>(multiple, 1), 1024);
  std::erase_if(sizes, [&](int64_t size) { return size > 1 && !rule(job, size).empty(); });
  return sizes;
}

void check_size(const TrainingJob& job, const char* key, int64_t given, SizeRule rule, int64_t multiple) {
  if (given <= 1) return;
  if (job.framework == Framework::foundry)
    throw job.settings.mistake(key, "must be 1: the MPT recipes shard the model over all GPUs with FSDP");
  const std::string fault = rule(job, given);
  if (fault.empty()) return;
  Strings sizes;
  for (const int64_t size : sizes_that_work(job, rule, multiple)) sizes.push_back(std::to_string(size));
  throw job.settings.mistake(key,
                             fmt("is {}, which {}; these would work: {}", given, fault, join(sizes, ", ")));
}

void check_architecture(const TrainingJob& job) {
  const ModelShape& model = job.model;
  if (model.heads % model.key_value_heads != 0) {
    throw job.settings.mistake(
        "megatron.num-query-groups",
        fmt("is {}, which does not divide model.heads, {}", model.key_value_heads, model.heads));
  }
  if (model.experts == 0) return;
  if (model.bias) {
    throw job.settings.mistake("megatron.num-experts",
                               "needs a model without biases; add --set megatron.disable-bias-linear=true");
  }
  if (model.experts_per_token > model.experts) {
    throw job.settings.mistake("megatron.num-experts",
                               fmt("is {}, but each token goes to {}; lower megatron.moe-router-topk",
                                   model.experts, model.experts_per_token));
  }
}

/// Megatron's older format has an entry for each virtual stage, and a stage that finds none keeps its random
/// weights without a word.
bool may_meet_older_checkpoints(const TrainingJob& job) {
  const Settings& settings = job.settings;
  return !job.from_checkpoint.empty() || is_on(settings, "megatron.pretrained-checkpoint") ||
         settings.text("megatron.ckpt-format") == "torch";
}

}  // namespace

Numbers divisors(int64_t number, int64_t most) {
  Numbers found;
  for (int64_t i = 1; i <= std::min(number, most); ++i) {
    if (number % i == 0) found.push_back(i);
  }
  return found;
}

LayoutChoices layout_choices(const TrainingJob& job, const ParallelLayout& given) {
  const ModelShape& model = job.model;
  LayoutChoices choices{.tensor = sizes_that_work(job, fault_of_tensor_size, model.heads),
                        .pipeline = sizes_that_work(job, fault_of_stage_count, model.layers),
                        .context = sizes_that_work(job, fault_of_context_size, model.sequence),
                        .expert = sizes_that_work(job, fault_of_expert_size, model.experts),
                        .virtual_stages = sizes_that_work(job, fault_of_stage_count, model.layers)};
  std::erase_if(choices.context,
                [&](int64_t size) { return size > 1 && model.sequence / size < least_context_tokens; });
  if (may_meet_older_checkpoints(job) || is_on(job.settings, "megatron.no-overlap-p2p-communication"))
    choices.virtual_stages = {1};
  if (given.tensor > 0) choices.tensor = {given.tensor};
  if (given.pipeline > 0) choices.pipeline = {given.pipeline};
  if (given.context > 0) choices.context = {given.context};
  if (given.expert > 0) choices.expert = {given.expert};
  if (given.virtual_stages > 0) choices.virtual_stages = {given.virtual_stages};
  return choices;
}

void check_against_model(const TrainingJob& job) {
  check_architecture(job);
  const ModelShape& model = job.model;
  const ParallelLayout& given = job.layout;
  check_size(job, "parallel.tensor", given.tensor, fault_of_tensor_size, model.heads);
  check_size(job, "parallel.pipeline", given.pipeline, fault_of_stage_count, model.layers);
  check_size(job, "parallel.context", given.context, fault_of_context_size, model.sequence);
  check_size(job, "parallel.expert", given.expert, fault_of_expert_size, model.experts);
  check_size(job, "parallel.virtual", given.virtual_stages, fault_of_stage_count, model.layers);
}

}  // namespace muster::train
