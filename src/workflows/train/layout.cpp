#include "workflows/train/layout.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "workflows/train/estimate.hpp"
#include "workflows/train/layout_rules.hpp"

namespace muster::train {
namespace {

/// Samples for each data-parallel rank, where the global batch is left to muster.
constexpr int64_t samples_per_rank = 16;
/// A larger micro-batch than this many tokens gains nothing.
constexpr int64_t micro_tokens = 32768;

/// The estimate of memory may be a little low, so a layout that fills more than this share of a GPU is chosen
/// only if the others are slower than `speed_worth_the_risk` of it.
constexpr double comfortable_memory = 0.92;
constexpr double speed_worth_the_risk = 0.9;

/// What a layout must get past, in the order in which it is tried.
enum class Requirement : uint8_t { ranks, sequence, experts, virtual_stages, batch, micro_batches, memory };

int64_t global_batch_for(const ParallelLayout& layout) {
  if (layout.global_batch > 0) return layout.global_batch;
  return layout.data * std::lcm(samples_per_rank, std::max<int64_t>(layout.micro_batch, 1));
}

/// Tries every layout that keeps what `given` fixes.
class LayoutSearch {
 public:
  LayoutSearch(const TrainingJob& job, const ParallelLayout& given, const LayoutChoices& choices,
               int64_t nodes)
      : job_(job), given_(given), choices_(choices) {
    const int64_t ranks = nodes * job.ranks_per_node();
    ParallelLayout layout = given;
    for (const int64_t pipeline : choices.pipeline) {
      for (const int64_t tensor : choices.tensor) {
        for (const int64_t context : choices.context) {
          layout.pipeline = pipeline;
          layout.tensor = tensor;
          layout.context = context;
          layout.data = ranks / (tensor * pipeline * context);
          if (ranks % (tensor * pipeline * context) == 0) try_division(layout);
        }
      }
    }
  }

  std::optional<ParallelLayout> best;
  /// What stopped the layouts that got furthest.
  Requirement unmet = Requirement::ranks;
  std::optional<double> least_memory;

 private:
  using Cost = std::tuple<double, bool, int64_t, int64_t, int64_t, int64_t>;

  bool meets(Requirement requirement, bool met) {
    unmet = std::max(unmet, requirement);
    return met;
  }

  void try_division(ParallelLayout layout) {
    if (given_.data > 0 && given_.data != layout.data) return;
    const int64_t pieces = layout.context * (job_.sequence_parallel ? layout.tensor : 1);
    if (!meets(Requirement::sequence, job_.model.sequence % pieces == 0)) return;
    layout.global_batch = global_batch_for(layout);
    for (const int64_t expert : choices_.expert) {
      // Megatron lays the experts out over the ranks that are data- or context-parallel in attention.
      if (!meets(Requirement::experts, layout.data * layout.context % expert == 0)) continue;
      layout.expert = expert;
      for (const int64_t stages : choices_.virtual_stages) {
        const bool divides = layout.pipeline > 1 && job_.model.layers / layout.pipeline % stages == 0;
        layout.virtual_stages = stages;
        if (meets(Requirement::virtual_stages, stages == 1 || divides)) try_batches(layout);
      }
    }
  }

  void try_batches(ParallelLayout layout) {
    if (!meets(Requirement::batch, layout.global_batch % layout.data == 0)) return;
    const int64_t samples = layout.global_batch / layout.data;
    const int64_t most = std::max<int64_t>(micro_tokens * layout.context / job_.model.sequence, 1);
    for (const int64_t micro :
         given_.micro_batch > 0 ? Numbers{given_.micro_batch} : divisors(samples, most)) {
      if (samples % micro != 0) continue;
      if (!meets(Requirement::micro_batches,
                 layout.virtual_stages == 1 || samples / micro % layout.pipeline == 0))
        continue;
      layout.micro_batch = micro;
      for (const bool recompute : {false, true}) {
        layout.recompute = recompute;
        if (given_.recompute.value_or(recompute) == recompute) consider(layout);
      }
    }
  }

  void consider(const ParallelLayout& layout) {
    const Estimate cost = estimate(job_, layout);
    least_memory = std::min(least_memory.value_or(cost.memory()), cost.memory());
    const Hardware& gpu = job_.hardware;
    if (!meets(Requirement::memory, gpu.gpus_per_node == 0 || cost.memory() <= gpu.memory_gib * gib)) return;
    const bool is_tight = cost.memory() > comfortable_memory * gpu.memory_gib * gib;
    const double speed = cost.likely_mfu * (is_tight ? speed_worth_the_risk : 1);
    // Without a speed to go by: no recomputation, the least model parallelism, and the largest micro-batch.
    const Cost own{-speed,        *layout.recompute,   -layout.data,
                   layout.expert, -layout.micro_batch, layout.virtual_stages};
    if (best && own >= best_cost_) return;
    best = layout;
    best_cost_ = own;
  }

  const TrainingJob& job_;
  const ParallelLayout& given_;
  const LayoutChoices& choices_;
  Cost best_cost_;
};

std::string why_none_works(const TrainingJob& job, const ParallelLayout& given, Requirement unmet,
                           double least_memory = 0) {
  const auto size = [](int64_t value) { return value > 0 ? std::to_string(value) : "any"; };
  switch (unmet) {
    case Requirement::ranks:
      return fmt("tensor {} x pipeline {}{} x data {} cannot make {}", size(given.tensor),
                 size(given.pipeline), given.context > 1 ? fmt(" x context {}", given.context) : "",
                 size(given.data), job.ranks());
    case Requirement::sequence:
      return fmt(
          "the sequence of {} is not a multiple of the tensor-parallel size times the context-parallel size",
          job.model.sequence);
    case Requirement::experts:
      return fmt("expert {} does not divide the data-parallel size times the context-parallel size",
                 given.expert);
    case Requirement::virtual_stages:
      return fmt(
          "{} virtual stages need a pipeline of several ranks, each with a multiple of {} of the {} layers",
          given.virtual_stages, given.virtual_stages, job.model.layers);
    case Requirement::batch:
      return fmt("the global batch of {} is not a multiple of the data-parallel size{}", given.global_batch,
                 given.micro_batch > 1 ? fmt(" times the micro-batch of {}", given.micro_batch) : "");
    case Requirement::micro_batches:
      return "with virtual stages, a step's micro-batches must be a multiple of the pipeline's ranks";
    case Requirement::memory:
      break;
  }
  return fmt("it needs at least {:.0f} GiB on each GPU, and they have {:.0f}", least_memory / gib,
             job.hardware.memory_gib);
}

Strings other_node_counts(const TrainingJob& job) {
  const LayoutChoices choices = layout_choices(job, job.layout);
  const auto works = [&](int64_t nodes) {
    return LayoutSearch(job, job.layout, choices, nodes).best.has_value();
  };
  Strings ways;
  for (int64_t nodes = job.nodes - 1; nodes >= std::max<int64_t>(1, job.nodes - 1024) && ways.empty();
       --nodes) {
    if (works(nodes)) ways.push_back(fmt("--nodes {}", nodes));
  }
  for (int64_t nodes = job.nodes + 1; nodes <= job.nodes + 1024; ++nodes) {
    if (!works(nodes)) continue;
    ways.push_back(fmt("--nodes {}{}", nodes, job.platform == Platform::local ? " --on slurm" : ""));
    break;
  }
  return ways;
}

/// The options that turn what is given into `layout`.
std::string changes_to(const ParallelLayout& layout, const ParallelLayout& given) {
  Strings changes;
  for (const auto& [name, size] : dimensions) {
    if (given.*size > 0 && given.*size != layout.*size)
      changes.push_back(fmt("--set parallel.{}={}", name, layout.*size));
  }
  if (given.micro_batch > 0 && given.micro_batch != layout.micro_batch)
    changes.push_back(fmt("--set batch.micro={}", layout.micro_batch));
  if (given.recompute && given.recompute != layout.recompute)
    changes.emplace_back("--set training.recompute=auto");
  return join(changes, " ");
}

Strings remedies(const TrainingJob& job) {
  const ParallelLayout& given = job.layout;
  const auto best = [&](const ParallelLayout& open) {
    const LayoutChoices choices = layout_choices(job, open);
    return LayoutSearch(job, open, choices, job.nodes).best;
  };
  Strings ways = other_node_counts(job);
  if (const auto layout = best({.global_batch = given.global_batch}))
    ways.push_back(changes_to(*layout, given));
  ParallelLayout open = given;
  open.global_batch = 0;
  if (const auto layout = best(open)) {
    const int64_t unit = layout->data * std::max<int64_t>(given.micro_batch, 1) *
                         (given.virtual_stages > 1 ? layout->pipeline : 1);
    open.global_batch = std::max<int64_t>((given.global_batch + (unit / 2)) / unit, 1) * unit;
    if (best(open)) ways.push_back(fmt("--set batch.global={}", open.global_batch));
  }
  return ways;
}

InputError cannot_train(const TrainingJob& job, const std::string& why) {
  return InputError{fmt("{} cannot train on {} ({}): {}", job.name, count_of(job.nodes, "node"),
                        count_of(job.ranks(), job.hardware.gpus_per_node > 0 ? "GPU" : "rank"), why)};
}

/// With no estimate to choose by, the layout is the user's. Only what holds for any model is checked.
ParallelLayout layout_as_given(const TrainingJob& job) {
  ParallelLayout layout = job.layout;
  const bool megatron = job.framework == Framework::megatron;
  Strings missing;
  if (megatron && layout.tensor == 0) missing.emplace_back("--set parallel.tensor=N");
  if (megatron && layout.pipeline == 0) missing.emplace_back("--set parallel.pipeline=N");
  if (layout.micro_batch == 0) missing.emplace_back("--set batch.micro=N");
  if (const Strings& keys = job.model.unknown_keys; !missing.empty()) {
    throw job.settings.mistake(
        keys[0],
        fmt("may change the model in a way that muster does not know, so it cannot estimate memory or "
            "choose a layout\ngive the layout yourself with {}; or, if the model's size stays the "
            "same, add --set 'model.unchanged_by=[{}]'",
            join(missing, " "), printable(join(job.settings.list("model.unchanged_by") + keys, ", "))));
  }
  for (const auto& [name, size] : dimensions) layout.*size = std::max<int64_t>(layout.*size, 1);
  const int64_t replica = layout.tensor * layout.pipeline * layout.context;
  layout.data = job.ranks() / replica;
  if (job.ranks() % replica != 0 || (job.layout.data > 0 && job.layout.data != layout.data))
    throw cannot_train(job, why_none_works(job, job.layout, Requirement::ranks));
  layout.global_batch = global_batch_for(layout);
  if (layout.global_batch % (layout.data * layout.micro_batch) != 0)
    throw cannot_train(job, why_none_works(job, layout, Requirement::batch));
  layout.recompute = layout.recompute.value_or(false);
  return layout;
}

}  // namespace

ParallelLayout choose_layout(const TrainingJob& job) {
  const bool known = job.model.unknown_keys.empty();
  if (known || job.framework == Framework::foundry) check_against_model(job);
  if (!known) return layout_as_given(job);
  const LayoutChoices choices = layout_choices(job, job.layout);
  const LayoutSearch found(job, job.layout, choices, job.nodes);
  if (found.best) return *found.best;
  const Strings ways = remedies(job);
  throw cannot_train(
      job, fmt("{}\n{}", why_none_works(job, job.layout, found.unmet, found.least_memory.value_or(0)),
               ways.empty()
                   ? "no other number of nodes within 1024 of that one works either; choose a smaller model"
                   : "any of these would work: " + join(ways, "; ")));
}

void record_layout(const ParallelLayout& layout, Settings& settings) {
  for (const auto& [name, size] : dimensions)
    settings.set(fmt("parallel.{}", name), static_cast<double>(layout.*size));
  settings.set("batch.global", static_cast<double>(layout.global_batch));
  settings.set("batch.micro", static_cast<double>(layout.micro_batch));
  settings.set("training.recompute", *layout.recompute ? "full" : "none");
}

}  // namespace muster::train
