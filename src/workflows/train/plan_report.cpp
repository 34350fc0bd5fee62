// A plan, for people and as JSON.

#include "util/byte_size.hpp"
#include "util/clock.hpp"
#include "util/json_writer.hpp"
#include "workflows/train/layout_rules.hpp"
#include "workflows/train/plan.hpp"
#include "workflows/train/retention.hpp"
#include "workflows/train/stages.hpp"

namespace muster::train {
namespace {

std::string short_count(double count) {
  if (count < 1e6) return figure(count);
  if (count >= 1e12) return figure(count / 1e12) + "T";
  return count >= 1e9 ? fmt("{:.4g}B", count / 1e9) : fmt("{:.4g}M", count / 1e6);
}

double tokens_per_step(const TrainingJob& job) {
  return static_cast<double>(job.layout.global_batch * job.model.sequence);
}

/// Only this machine's folders can be looked into.
bool is_done(const JobPlan& plan, const PreparationStage& stage) {
  const std::vector<PreparationStage> left = unfinished_stages(plan.job, plan.folder);
  return plan.job.shares_our_files() &&
         std::ranges::find(left, stage.name, &PreparationStage::name) == left.end();
}

std::string model_text(const TrainingJob& job) {
  const ModelShape& model = job.model;
  if (!model.unknown_keys.empty()) {
    return fmt("unknown, and so are memory and time: muster does not know what {} may change",
               printable(join(model.unknown_keys, ", ")));
  }
  std::string text = short_count(parameters_of(job)) + " parameters";
  if (model.experts > 0) text += fmt(", {} active", short_count(active_parameters_of(job)));
  text += fmt(": {} layers, hidden {}, {} heads", model.layers, model.hidden, model.heads);
  if (model.key_value_heads != model.heads) text += fmt(" in {}", count_of(model.key_value_heads, "group"));
  if (model.experts > 0) text += fmt(", {} of {} experts", model.experts_per_token, model.experts);
  return text + fmt(", sequence {}", model.sequence);
}

std::string parallelism_text(const TrainingJob& job) {
  const ParallelLayout& layout = job.layout;
  std::string text = fmt("tensor {} x pipeline {}", layout.tensor, layout.pipeline);
  if (layout.context > 1) text += fmt(" x context {}", layout.context);
  text += fmt(" x data {}", layout.data);
  if (layout.expert > 1) text += fmt(", experts over {} ranks", layout.expert);
  if (layout.virtual_stages > 1) text += fmt(", {} virtual stages", layout.virtual_stages);
  if (job.framework == Framework::foundry && job.hardware.gpus_per_node * job.nodes > 1)
    text += ", fully sharded";
  return *layout.recompute ? text + ", recomputing activations" : text;
}

void write_layout_text(const TrainingJob& job, Output& out) {
  out << "Model        " << model_text(job) << "\n";
  if (!job.from_checkpoint.empty()) out << "Weights      from " << printable(job.from_checkpoint) << "\n";
  out << "Parallelism  " << parallelism_text(job) << "\n";
  out << fmt("Batch        {} samples a step, in micro-batches of {}; {} steps, {} tokens\n",
             job.layout.global_batch, job.layout.micro_batch, job.steps,
             short_count(tokens_per_step(job) * static_cast<double>(job.steps)));
}

void write_estimate_text(const TrainingJob& job, const Estimate& cost, Output& out) {
  if (job.hardware.gpus_per_node > 0) {
    out << fmt("Memory       {} of {} GiB a GPU: {} of state, {} of activations, {} of overhead\n",
               byte_size_text(cost.memory()), figure(job.hardware.memory_gib), byte_size_text(cost.state),
               byte_size_text(cost.activations), byte_size_text(cost.overhead));
  }
  out << fmt("Checkpoints  {} each, every {} steps; {}\n", byte_size_text(cost.checkpoint), job.save_every,
             describe_retention(job, cost.checkpoint));
  if (cost.seconds_per_step == 0) {
    out << "Time         unknown, since the processor's speed is not known\n";
    return;
  }
  out << fmt("Time         about {} ({} a step), if it reaches {:.0f}% MFU\n",
             duration_text(Seconds(cost.seconds_per_step * static_cast<double>(job.steps))),
             duration_text(Seconds(cost.seconds_per_step)), 100 * cost.mfu);
}

void write_text(const JobPlan& plan, Output& out) {
  const TrainingJob& job = plan.job;
  const bool has_spares = job.platform == Platform::slurm && job.spares > 0;
  out << fmt(
      "{} on {}: {}{}, {}\n\n", job.name,
      job.platform == Platform::local ? "this machine" : name_of(job.platform), count_of(job.nodes, "node"),
      has_spares ? " and " + count_of(job.spares, "spare") : "",
      job.hardware.gpus_per_node > 0 ? fmt("{} x {}", job.ranks(), printable(job.gpu_model)) : "no GPU");
  if (job.framework == Framework::command) {
    out << "Command      " << printable(shell_words(job.command)) << "\n";
  } else {
    write_layout_text(job, out);
  }
  if (plan.estimate) write_estimate_text(job, *plan.estimate, out);
  const char* label = "Stages";
  for (const PreparationStage& stage : stages_of(job)) {
    for (const Strings& command : stage.commands) {
      out << fmt("{:<12} {}{}\n", std::exchange(label, ""), is_done(plan, stage) ? "(finished) " : "",
                 printable(shell_words(command)));
    }
  }
  Strings names;
  for (const auto& [name, content] : plan.files) {
    const std::string top = contains(name, "/") ? fmt("{}/", before(name, "/")) : name;
    if (!contains(names, top)) names.push_back(top);
  }
  out << fmt("Files        {}: {}\n", printable(plan.folder.str()), join(names, ", "));
  for (const std::string& note : plan.notes) out << "Note         " << note << "\n";
  for (const std::string& warning : plan.warnings) out << "Warning      " << warning << "\n";
}

void write_layout_json(const TrainingJob& job, JsonWriter& json) {
  json.field("unknown_keys", job.model.unknown_keys);
  json.optional_field("from_checkpoint", job.from_checkpoint);
  json.key("parallel").object([&] {
    for (const auto& [name, size] : dimensions) json.field(name, job.layout.*size);
  });
  json.key("batch").object([&] {
    json.field("global", job.layout.global_batch);
    json.field("micro", job.layout.micro_batch);
  });
  json.field("recompute", *job.layout.recompute);
  json.field("steps", job.steps);
  json.field("tokens", tokens_per_step(job) * static_cast<double>(job.steps));
}

void write_estimate_json(const TrainingJob& job, const Estimate& cost, JsonWriter& json) {
  json.field("parameters", parameters_of(job));
  json.field("active_parameters", active_parameters_of(job));
  json.key("memory_gib").object([&] {
    json.field("total", cost.memory() / gib);
    json.field("state", cost.state / gib);
    json.field("activations", cost.activations / gib);
    json.field("overhead", cost.overhead / gib);
    json.field("available", job.hardware.memory_gib);
  });
  json.field("checkpoint_gib", cost.checkpoint / gib);
  if (cost.seconds_per_step == 0) return;
  json.field("assumed_mfu", cost.mfu);
  json.field("seconds_per_step", cost.seconds_per_step);
  json.field("seconds", cost.seconds_per_step * static_cast<double>(job.steps));
}

void write_json(const JobPlan& plan, Output& out) {
  const TrainingJob& job = plan.job;
  JsonWriter json(out);
  json.object([&] {
    json.field("format", 1);
    json.field("name", job.name);
    json.field("framework", name_of(job.framework));
    json.field("platform", name_of(job.platform));
    json.field("nodes", job.nodes);
    json.field("spares", job.spares);
    json.field("gpus", job.nodes * job.hardware.gpus_per_node);
    json.field("gpu", job.gpu_model);
    if (job.framework != Framework::command) write_layout_json(job, json);
    if (plan.estimate) write_estimate_json(job, *plan.estimate, json);
    json.objects("stages", stages_of(job), [&](const PreparationStage& stage) {
      json.field("name", stage.name);
      json.field("finished", is_done(plan, stage));
      json.field("commands", stage.commands);
    });
    json.field("folder", plan.folder.str());
    json.key("files").array([&] {
      for (const auto& [name, content] : plan.files) json.value(name);
    });
    json.field("notes", plan.notes);
    json.field("warnings", plan.warnings);
    if (job.keep_checkpoints > 0) json.field("checkpoints_kept", job.keep_checkpoints);
  });
  out << "\n";
}

}  // namespace

void report_plan(const JobPlan& plan, bool json, Output& out) { (json ? write_json : write_text)(plan, out); }

}  // namespace muster::train
