#include "workflows/train/estimate.hpp"

#include <algorithm>
#include <cmath>

namespace muster::train {
namespace {

double real(int64_t number) { return static_cast<double>(number); }
/// A size that is yet to be chosen counts as one.
double at_least_one(int64_t number) { return real(std::max<int64_t>(number, 1)); }

/// The sizes of a model, as numbers to compute with.
struct ModelSizes {
  explicit ModelSizes(const ModelShape& shape)
      : model(shape),
        layers(real(shape.layers)),
        hidden(real(shape.hidden)),
        heads(real(shape.heads)),
        sequence(real(shape.sequence)),
        queries(real(shape.heads * shape.head_size)),
        keys(real(shape.key_value_heads * shape.head_size)),
        inner(real(shape.feed_forward)),
        experts(real(shape.experts)),
        routed(real(shape.experts_per_token)) {}

  /// SwiGLU has a gate beside the MLP's first matrix.
  double mlp_outputs() const { return model.swiglu ? 2 * inner : inner; }
  double attention_weights() const { return 2 * hidden * (queries + keys); }
  double mlp_weights() const { return hidden * (mlp_outputs() + inner); }
  double norm_parameters(double size) const { return model.rms_norm ? size : 2 * size; }
  double mlp_parameters() const { return mlp_weights() + (model.bias ? mlp_outputs() + hidden : 0); }

  /// Of one layer, without its experts.
  double dense_parameters() const {
    const double biases = (model.query_key_value_bias ? queries + (2 * keys) : 0) + (model.bias ? hidden : 0);
    const double norms = 2 * norm_parameters(hidden + (model.query_key_norm ? real(model.head_size) : 0));
    return attention_weights() + biases + norms + (experts > 0 ? experts * hidden : mlp_parameters());
  }
  double expert_parameters() const { return experts * mlp_parameters(); }
  double position_parameters() const { return real(model.positions) * hidden; }

  // For a token, forward and backward: six for each weight that it meets, and attention over the sequence
  // (Chowdhery et al. 2022, appendix B).
  double layer_flops() const {
    return (6 * (attention_weights() + (routed * mlp_weights()) + (experts * hidden))) +
           (12 * queries * sequence);
  }
  double output_flops() const { return 6 * hidden * real(model.vocabulary); }

  const ModelShape& model;
  /// `queries` and `keys` are the widths of those projections, over all heads.
  double layers, hidden, heads, sequence, queries, keys, inner, experts, routed;
};

/// The same with those of one layout.
struct Sizes : ModelSizes {
  Sizes(const TrainingJob& job, const ParallelLayout& layout)
      : ModelSizes(job.model),
        tensor(at_least_one(layout.tensor)),
        pipeline(at_least_one(layout.pipeline)),
        context(at_least_one(layout.context)),
        expert(at_least_one(layout.expert)),
        chunks(at_least_one(layout.virtual_stages)),
        data(at_least_one(layout.data)),
        micro(real(layout.micro_batch)),
        global(real(layout.global_batch)),
        width(job.precision == "fp32" ? 4 : 2),
        sequence_shards(job.sequence_parallel ? tensor : 1),
        recompute(layout.recompute.value_or(false)) {}

  double vocabulary() const {
    const double multiple = real(model.vocabulary_multiple) * tensor;
    return std::ceil(real(model.vocabulary) / multiple) * multiple;
  }
  double embedding_parameters() const { return vocabulary() * hidden; }
  /// Of one micro-batch, on one rank.
  double tokens() const { return micro * sequence / context; }
  double micro_batches() const { return global / (data * micro); }
  /// Unfused attention's scores for one micro-batch, in bytes.
  double scores() const { return width * tokens() * sequence * heads / tensor; }

  double tensor, pipeline, context, expert, chunks, data, micro, global;
  /// Bytes of a weight or an activation.
  double width;
  /// Among how many ranks the activations between the matrices are divided.
  double sequence_shards;
  bool recompute;
};

/// Routing is uneven, so the fullest expert-parallel rank gets more than its share of the tokens. A rule of
/// thumb.
constexpr double uneven_routing = 1.5;

/// The sizes of the experts' tensors change at every step, so the allocator holds this much more, as a share
/// of the activations. It is fitted to a measurement in docs/design/performance.md.
constexpr double unused_by_experts = 0.35;

/// What one layer keeps of one micro-batch for the backward pass. This counts the tensors as Korthikanti et
/// al. 2022 do, and for a GPT it gives their table 2.
double layer_activations(const TrainingJob& job, const Sizes& s) {
  // The inputs of two norms and of the matrices after them; a dropout's mask is half as large.
  const double between = (s.model.hidden_dropout ? 5 : 4) * s.hidden / s.sequence_shards;
  // Queries, keys, values and attention's output. Unfused attention copies keys and values for every head.
  const double normed = s.model.query_key_norm ? s.queries + s.keys : 0;
  const double attention = ((2 * (s.queries + (job.fused ? s.keys : s.queries))) + normed) / s.tensor;
  double mlp = (s.mlp_outputs() + s.inner) / s.tensor;
  // Each of a token's experts has its own copy of it.
  if (s.experts > 0) mlp = s.routed * (mlp + s.hidden) * (s.expert > 1 ? uneven_routing : 1);
  const double scores = s.scores() * (s.model.attention_dropout ? 2.5 : 1);
  return (s.tokens() * s.width * (between + attention + mlp)) + (job.fused ? 0 : scores);
}

/// For `layers` layers, counting each micro-batch in flight.
double kept_activations(const TrainingJob& job, const Sizes& s, double layers) {
  const double whole = layer_activations(job, s);
  const double input = s.tokens() * s.hidden * s.width / s.sequence_shards;
  return s.recompute ? (layers * input) + whole : layers * whole;
}

/// The layers whose activations a pipeline rank holds at most: those of its warm-up's forward passes, and of
/// one more (get_pp_rank_microbatches() in Megatron's schedules.py).
double layers_in_flight(const Sizes& s, double rank) {
  const double later_ranks = s.pipeline - rank - 1;
  const double warm_up = s.chunks > 1 ? (2 * later_ranks) + ((s.chunks - 1) * s.pipeline) : later_ranks;
  return std::min(warm_up + 1, s.micro_batches() * s.chunks) * s.layers / (s.pipeline * s.chunks);
}

/// The weight and its gradient, and a share of the optimizer's state. bf16 has fp32 gradients on every rank.
double bytes_per_parameter(std::string_view precision, double shards) {
  if (precision == "bf16") return 6 + (12 / shards);
  if (precision == "fp16") return 4 + (16 / shards);
  return 8 + (8 / shards);
}

void megatron_memory(const TrainingJob& job, const Sizes& s, Estimate& out) {
  // The two ends of a pipeline each hold one matrix of the vocabulary, even when it is the same one.
  const double matrices = s.pipeline > 1 || s.model.tied_embeddings ? 1 : 2;
  const double layers = s.layers / s.pipeline;
  const double dense =
      (((layers * s.dense_parameters()) + (matrices * s.embedding_parameters())) / s.tensor) +
      s.position_parameters();
  const double experts = layers * s.expert_parameters() / (s.tensor * s.expert);
  // The distributed optimizer shards master weights and Adam's moments among the ranks that hold a weight.
  const double replicas = s.data * s.context;
  out.state = (dense * bytes_per_parameter(job.precision, job.fused ? replicas : 1)) +
              (experts * bytes_per_parameter(job.precision, job.fused ? replicas / s.expert : 1));

  // The loss keeps the logits, and a copy in fp32.
  const double logits = (s.width + 4) * s.tokens() * s.vocabulary() / s.tensor;
  // The first stage has the most micro-batches in flight; the last has the logits.
  out.activations = std::max(kept_activations(job, s, layers_in_flight(s, 0)),
                             kept_activations(job, s, layers_in_flight(s, s.pipeline - 1)) + logits);
  if (job.fused) return;
  // PyTorch's own Adam makes a copy of one moment, once the activations are gone. The scores' buffer stays.
  out.activations = std::max(out.activations, 4 * (dense + experts)) + s.scores();
}

/// Fully sharded: fp32 weights, gradients and moments are divided among all ranks.
void foundry_memory(const TrainingJob& job, const Sizes& s, Estimate& out) {
  // The embedding and two layers are gathered at a time, each with its gradient.
  const double at_a_time = s.embedding_parameters() + s.position_parameters() + (2 * s.dense_parameters());
  const double gathered = s.width * (s.data > 1 ? 2 * at_a_time : parameters_of(job));
  out.state = (16 * parameters_of(job) / s.data) + gathered;
  const double logits = (job.fused ? s.width : s.width + 12) * s.tokens() * s.vocabulary();
  out.activations = kept_activations(job, s, s.layers) + logits;
}

// The shares of a GPU's speed that each choice leaves. They are rules of thumb, which serve to rank layouts.

/// Approaches one as `size` grows, and is a half at `half`.
double saturation(double size, double half) { return size / (size + half); }

double pipeline_share(const Sizes& s) {
  const double bubble = saturation(s.micro_batches(), (s.pipeline - 1) / s.chunks);
  // Every rank waits for the last, which also computes the logits.
  const double layers = s.layers * s.layer_flops();
  const double balance = (layers + s.output_flops()) / (layers + (s.pipeline * s.output_flops()));
  // Each virtual stage sends its activations on.
  const double traffic = s.chunks > 1 ? saturation(s.layers / (s.pipeline * s.chunks), 0.05) : 1;
  return bubble * balance * traffic;
}

double expert_share(const TrainingJob& job, const Sizes& s) {
  if (s.experts == 0) return 1;
  const double rows = s.tokens() * s.routed * s.expert / s.experts;
  const double matrices = saturation(s.inner / s.tensor, 600) * saturation(rows, 128);
  if (s.expert == 1) return matrices;
  return matrices * (s.tensor * s.expert <= real(job.hardware.nvlink_domain) ? 0.95 : 0.6);
}

double likely_mfu(const TrainingJob& job, const Sizes& s) {
  const double matrices = saturation(s.hidden / s.tensor, 400) * saturation(s.tokens(), 128);
  // Keys and values go round a ring, which only a long share of the sequence can hide.
  const double ring = s.context > 1 ? saturation(s.sequence / s.context, 256) : 1;
  // FSDP moves every weight three times for each micro-batch, which only enough tokens can hide.
  const double gathering =
      job.framework == Framework::foundry && s.data > 1 ? saturation(s.tokens(), 1024) : 1;
  return (job.fused ? 0.58 : 0.3) * matrices * pipeline_share(s) * expert_share(job, s) * ring * gathering *
         (s.recompute ? 0.75 : 1);
}

}  // namespace

double parameters_of(const TrainingJob& job) {
  const Sizes s(job, {});
  return (s.layers * (s.dense_parameters() + s.expert_parameters())) +
         ((job.model.tied_embeddings ? 1 : 2) * s.embedding_parameters()) + s.position_parameters() +
         s.norm_parameters(s.hidden);
}

double active_parameters_of(const TrainingJob& job) {
  const ModelSizes s(job.model);
  return parameters_of(job) - (s.layers * std::max(s.experts - s.routed, 0.0) * s.mlp_parameters());
}

double flops_per_token_of(const ModelShape& model) {
  const ModelSizes s(model);
  return model.unknown_keys.empty() ? (s.layers * s.layer_flops()) + s.output_flops() : 0;
}

Estimate estimate(const TrainingJob& job, const ParallelLayout& layout) {
  const Sizes s(job, layout);
  const bool megatron = job.framework == Framework::megatron;
  Estimate out;
  (megatron ? megatron_memory : foundry_memory)(job, s, out);
  const double gpus = s.tensor * s.pipeline * s.context * s.data;
  out.overhead = ((gpus > 1 ? 3.5 : 1.3) * gib) + (0.05 * (out.state + out.activations));
  if (s.experts > 0) out.overhead += unused_by_experts * out.activations;
  out.checkpoint = parameters_of(job) * (megatron && s.width == 2 ? 14 : 12);
  if (job.hardware.gpus_per_node == 0 || job.hardware.peak_tflops == 0) return out;
  // A given MFU says nothing of which layout is the fastest.
  out.likely_mfu = likely_mfu(job, s);
  out.mfu = job.mfu > 0 ? job.mfu : out.likely_mfu;
  out.seconds_per_step = flops_per_token_of(job.model) * s.global * s.sequence /
                         (gpus * job.hardware.peak_tflops * 1e12 * out.mfu);
  return out;
}

}  // namespace muster::train
