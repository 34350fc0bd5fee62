#include "workflows/train/frameworks.hpp"

#include <algorithm>

namespace muster::train {
namespace {

/// A framework's settings: the recipe's, and those that follow from other keys.
class FrameworkSettings {
 public:
  FrameworkSettings(const TrainingJob& job, std::string section)
      : all(job.settings.under(section)), job_(job), section_(std::move(section)) {}

  /// The estimates and checks rest on `source`, so the framework's own key may not go behind its back.
  void fix(const std::string& key, const Setting& value, std::string_view source) {
    if (all.has(key)) {
      throw InputError(fmt("{}: {}.{} is derived from {}; set that instead", all.all().at(key).origin,
                           section_, printable(key), source));
    }
    all.put(key, value);
  }
  void copy(const std::string& key, const std::string& source, std::string_view unit = "") {
    fix(key, Setting::of_word(job_.settings.text(source) + std::string(unit)), source);
  }
  void suggest(const std::string& key, std::string_view word) {
    if (!all.has(key)) all.put(key, Setting::of_word(word));
  }

  Settings all;

 private:
  const TrainingJob& job_;
  std::string section_;
};

constexpr std::string_view our_folder = "the job's folder";

Strings as_flags(const FrameworkSettings& flags) {
  Strings words;
  for (const auto& [flag, setting] : flags.all.all()) {
    if (setting.values.empty() || setting.is_word("false")) continue;
    // Joined to its flag, a value that starts with a dash is still a value.
    const bool joined = !setting.is_list && setting.values[0].starts_with('-');
    Strings part{"--" + flag + (joined ? "=" + setting.values[0] : "")};
    if (!joined && !setting.is_word("true"))
      part.insert(part.end(), setting.values.begin(), setting.values.end());
    words.push_back(shell_words(part));
  }
  return words;
}

Setting truth(bool value) { return Setting::of_word(value ? "true" : "false"); }

void add_parallel_flags(const TrainingJob& job, FrameworkSettings& flags) {
  const ParallelLayout& layout = job.layout;
  flags.copy("tensor-model-parallel-size", "parallel.tensor");
  flags.copy("pipeline-model-parallel-size", "parallel.pipeline");
  // A size of one is left out, since Megatron takes even one virtual stage for an interleaved schedule.
  const auto size = [](int64_t value) {
    return Setting::of_word(value > 1 ? std::to_string(value) : "null");
  };
  flags.fix("context-parallel-size", size(layout.context), "parallel.context");
  flags.fix("expert-model-parallel-size", size(layout.expert), "parallel.expert");
  flags.fix("num-virtual-stages-per-pipeline-rank", size(layout.virtual_stages), "parallel.virtual");
  flags.fix("num-layers-per-virtual-pipeline-stage", truth(false), "parallel.virtual");
  if (job.sequence_parallel && layout.tensor > 1) flags.suggest("sequence-parallel", "true");
  // The default dispatcher would copy every token to every expert-parallel rank.
  if (job.model.experts > 0) flags.suggest("moe-token-dispatcher-type", "alltoall");
}

void add_kernel_flags(const TrainingJob& job, FrameworkSettings& flags) {
  flags.fix("transformer-impl", Setting::of_text(job.fused ? "transformer_engine" : "local"),
            "training.kernels");
  // This needs Transformer Engine too.
  flags.fix("use-distributed-optimizer", truth(job.fused), "training.kernels");
  if (job.fused) {
    if (job.model.experts > 0 && job.precision == "bf16") flags.suggest("moe-grouped-gemm", "true");
    return;
  }
  for (const char* flag :
       {"no-persist-layer-norm", "no-gradient-accumulation-fusion", "no-masked-softmax-fusion"})
    flags.suggest(flag, "true");
  if (job.model.positions == 0) flags.suggest("no-rope-fusion", "true");
}

Strings megatron_flags(const TrainingJob& job) {
  FrameworkSettings flags(job, "megatron");
  for (const auto& [flag, source] : {std::pair("num-layers", "model.layers"),
                                     {"hidden-size", "model.hidden"},
                                     {"num-attention-heads", "model.heads"},
                                     {"seq-length", "model.sequence"},
                                     {"global-batch-size", "batch.global"},
                                     {"micro-batch-size", "batch.micro"},
                                     {"train-iters", "training.steps"},
                                     {"save-interval", "training.save_every"},
                                     {"log-interval", "training.log_every"}})
    flags.copy(flag, source);
  for (const char* precision : {"bf16", "fp16"})
    flags.fix(precision, truth(job.precision == precision), "training.precision");
  for (const char* flag : {"save", "load"}) flags.fix(flag, Setting::of_text("checkpoints"), our_folder);
  if (!job.from_checkpoint.empty()) {
    // Megatron takes these weights only while the job has no checkpoint of its own. With --finetune it would
    // go back to step 0 at every restart.
    flags.fix("pretrained-checkpoint", Setting::of_text(job.from_checkpoint), "training.from_checkpoint");
    flags.suggest("auto-detect-ckpt-format", "true");
  }
  flags.suggest("max-position-embeddings", std::to_string(job.model.sequence));
  // The text is tokenized already. This tokenizer adds the end-of-document token to the size that it is
  // given.
  if (!flags.all.has("tokenizer-type")) {
    flags.suggest("tokenizer-type", "NullTokenizer");
    flags.fix("vocab-size", Setting::of_word(std::to_string(job.model.vocabulary - 1)), "model.vocabulary");
  }
  const Strings own_data{"mock-data", "data-args-path", "train-data-path", "per-split-data-args-path"};
  if (std::ranges::none_of(own_data, [&](const std::string& flag) { return flags.all.has(flag); })) {
    const Strings& ready = job.data.path;
    flags.fix("data-path", Setting::of_list(ready.empty() ? Strings{tokens_path(job)} : ready), "data.path");
  }
  if (*job.layout.recompute) {
    flags.fix("recompute-granularity", Setting::of_text("full"), "training.recompute");
    flags.suggest("recompute-method", "uniform");
    flags.suggest("recompute-num-layers", "1");
  }
  add_parallel_flags(job, flags);
  add_kernel_flags(job, flags);
  return as_flags(flags);
}

std::string ready_or_made_tokens(const TrainingJob& job) {
  const Strings& ready = job.data.path;
  if (ready.size() > 1)
    throw job.settings.mistake("data.path", "must be one folder, which holds train/ and val/");
  return ready.empty() ? tokens_path(job) : ready[0];
}

}  // namespace

bool has_validation_data(const TrainingJob& job) {
  return !job.data.validation.empty() || (job.data.input.empty() && !job.data.validation_split.empty());
}

Path data_folder(const TrainingJob& job) { return Path(job.data.folder.empty() ? "data" : job.data.folder); }

std::string tokens_path(const TrainingJob& job) { return (data_folder(job) / "tokens").str(); }

std::string tokenizer_path(const TrainingJob& job) {
  const std::string& name = job.data.tokenizer;
  return name.starts_with('/') ? name : (data_folder(job) / "tokenizer").str();
}

std::string code_path(const TrainingJob& job) { return job.code.folder.empty() ? "code" : job.code.folder; }

std::map<std::string, std::string> foundry_links(const TrainingJob& job) {
  if (job.framework != Framework::foundry) return {};
  std::map<std::string, std::string> links{{"tokenizer-link", tokenizer_path(job)},
                                           {"tokens-link", ready_or_made_tokens(job)}};
  std::erase_if(links, [](const auto& link) { return !contains(link.second, "${"); });
  return links;
}

std::string foundry_config(const TrainingJob& job) {
  FrameworkSettings config(job, "foundry");
  for (const auto& [key, source] : {std::pair("model.n_layers", "model.layers"),
                                    {"model.d_model", "model.hidden"},
                                    {"model.n_heads", "model.heads"},
                                    {"model.vocab_size", "model.vocabulary"},
                                    {"model.max_seq_len", "model.sequence"},
                                    {"max_seq_len", "model.sequence"},
                                    {"tokenizer.kwargs.model_max_length", "model.sequence"},
                                    {"global_train_batch_size", "batch.global"},
                                    {"device_train_microbatch_size", "batch.micro"}})
    config.copy(key, source);
  config.copy("max_duration", "training.steps", "ba");
  config.copy("save_interval", "training.save_every", "ba");
  config.copy("console_log_interval", "training.log_every", "ba");
  config.fix("save_folder", Setting::of_text("checkpoints"), our_folder);
  // The link to the latest checkpoint is not made atomically, so muster names the one to load.
  config.fix("autoresume", Setting::of_word("false"), our_folder);
  config.fix("precision", Setting::of_text(job.precision == "fp32" ? "fp32" : "amp_" + job.precision),
             "training.precision");
  config.suggest("run_name", job.name);
  config.suggest("device_eval_batch_size", std::to_string(job.layout.micro_batch));
  config.suggest("model.attn_config.attn_impl", job.fused ? "flash" : "torch");
  if (!job.fused) config.suggest("model.loss_fn", "torch_crossentropy");
  const auto links = foundry_links(job);
  const auto path = [&](const std::string& link, const std::string& plain) {
    return links.contains(link) ? link : plain;
  };
  if (!config.all.has("tokenizer.name"))
    config.all.set("tokenizer.name", path("tokenizer-link", tokenizer_path(job)));
  const std::string data = path("tokens-link", ready_or_made_tokens(job));
  if (!has_validation_data(job)) config.all.erase("eval_loader");
  for (const std::string loader : {"train_loader", "eval_loader"}) {
    if (config.all.under(loader).all().empty()) continue;
    if (!config.all.has(loader + ".dataset.local")) config.all.set(loader + ".dataset.local", data);
    config.copy(loader + ".dataset.max_seq_len", "model.sequence");
  }
  if (job.hardware.gpus_per_node > 0 && job.ranks() > 1) {
    config.fix("fsdp_config.activation_checkpointing",
               Setting::of_word(*job.layout.recompute ? "true" : "false"), "training.recompute");
  } else {
    // FSDP needs several GPUs, and only it can start from the meta device.
    config.all.erase("fsdp_config");
    config.all.set("model.init_device", "cpu");
  }
  return config.all.yaml();
}

std::string command_line(const TrainingJob& job) {
  Strings program = job.command;
  if (job.framework == Framework::command) return shell_words(program);
  if (job.framework == Framework::foundry) {
    if (program.empty()) program = {job.python, "-m", "llmfoundry.cli.cli", "train"};
    return shell_words(program) +
           R"( "$plan/foundry.yaml" ${MUSTER_RESUME:+"load_path=checkpoints/$MUSTER_RESUME_NAME"})";
  }
  if (program.empty()) program = {job.python, (Path(code_path(job)) / "pretrain_gpt.py").str()};
  return shell_words(program) + " \\\n  " + join(megatron_flags(job), " \\\n  ");
}

}  // namespace muster::train
