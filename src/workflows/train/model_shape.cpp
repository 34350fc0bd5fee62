#include "workflows/train/model_shape.hpp"

#include <algorithm>

#include "workflows/train/embedded.hpp"
#include "workflows/train/job.hpp"

namespace muster::train {
namespace {

constexpr int64_t widest = 1'000'000;
constexpr int64_t longest = 10'000'000;

/// Whether a list of files/framework_settings.yaml has this setting of the framework.
bool is_listed(Framework framework, std::string_view list, std::string_view name) {
  constexpr const char* file = "framework_settings.yaml";
  static const Settings lists = Settings::parse(file, std::string(embedded_content(train_files(), file)));
  return std::ranges::any_of(lists.list(fmt("{}.{}", name_of(framework), list)), [&](std::string_view entry) {
    return entry.ends_with('*') ? name.starts_with(before(entry, "*")) : name == entry;
  });
}

/// The framework's settings that it will be given, by their names within its section.
Strings names_in_effect(const Settings& settings, Framework framework) {
  Strings names;
  if (framework == Framework::command) return names;
  const Settings own = settings.under(std::string(name_of(framework)));
  for (const auto& [name, setting] : own.all()) {
    // To LLM Foundry, false is a value like any other.
    if (framework == Framework::foundry || is_on(own, name)) names.push_back(name);
  }
  return names;
}

Strings unknown_keys_of(const Settings& settings, Framework framework) {
  const Strings vouched = settings.list("model.unchanged_by");
  Strings keys;
  for (const std::string& name : names_in_effect(settings, framework)) {
    if (framework == Framework::foundry && !name.starts_with("model.")) continue;
    const auto has_it = [&](const char* list) { return is_listed(framework, list, name); };
    const std::string key = fmt("{}.{}", name_of(framework), name);
    if (std::ranges::none_of(std::array{"read", "cost", "no_effect"}, has_it) && !contains(vouched, key))
      keys.push_back(key);
  }
  return keys;
}

/// Megatron's flags, with the defaults that its validate_args() gives them.
class MegatronFlags {
 public:
  explicit MegatronFlags(const Settings& settings) : settings_(settings) {}

  bool on(const std::string& flag) const { return is_on(settings_, "megatron." + flag); }
  std::string text(const std::string& flag, const std::string& otherwise) const {
    return on(flag) ? settings_.text("megatron." + flag) : otherwise;
  }
  int64_t size(const std::string& flag, int64_t otherwise, int64_t least = 1) const {
    const int64_t given = on(flag) ? settings_.count("megatron." + flag, least, longest) : 0;
    return given > 0 ? given : otherwise;
  }

 private:
  const Settings& settings_;
};

void read_megatron_model(const Settings& settings, ModelShape& model) {
  const MegatronFlags flags(settings);
  if (flags.on("group-query-attention")) model.key_value_heads = flags.size("num-query-groups", 1);
  model.head_size = flags.size("kv-channels", model.head_size);
  model.swiglu = flags.on("swiglu");
  model.feed_forward =
      flags.size("ffn-hidden-size", model.swiglu ? 8 * model.hidden / 3 / 64 * 64 : model.feed_forward);
  model.experts = flags.size("num-experts", 0, 0);
  if (model.experts > 0) {
    model.feed_forward = flags.size("moe-ffn-hidden-size", model.feed_forward);
    model.experts_per_token = flags.size("moe-router-topk", 2);
  }
  const bool learned = flags.text("position-embedding-type", "learned_absolute") == "learned_absolute" &&
                       !flags.on("use-rotary-position-embeddings");
  model.positions = learned ? flags.size("max-position-embeddings", model.sequence) : 0;
  model.vocabulary = flags.size("vocab-size", model.vocabulary);
  model.vocabulary_multiple = flags.size("make-vocab-size-divisible-by", 128);
  model.rms_norm = flags.text("normalization", "LayerNorm") == "RMSNorm";
  model.query_key_norm = flags.on("qk-layernorm");
  model.bias = !flags.on("disable-bias-linear");
  model.query_key_value_bias = model.bias || flags.on("add-qkv-bias");
  model.tied_embeddings = !flags.on("untie-embeddings-and-output-weights");
  model.attention_dropout = parse_number(flags.text("attention-dropout", "0.1")) != 0;
  model.hidden_dropout = parse_number(flags.text("hidden-dropout", "0.1")) != 0;
}

void read_foundry_model(const Settings& settings, ModelShape& model) {
  if (const double ratio = settings.number("foundry.model.expansion_ratio", 1000); ratio > 0)
    model.feed_forward = static_cast<int64_t>(ratio * static_cast<double>(model.hidden));
  const std::string kind = settings.text("foundry.model.name");
  if (!kind.empty() && kind != "mpt_causal_lm") model.unknown_keys.emplace_back("foundry.model.name");
}

}  // namespace

bool is_on(const Settings& settings, const std::string& key) {
  const auto found = settings.all().find(key);
  return found != settings.all().end() && !found->second.values.empty() && !found->second.is_word("false");
}

ModelShape read_model(const Settings& settings, Framework framework) {
  ModelShape model{.layers = settings.count("model.layers", 1, 10000),
                   .hidden = settings.count("model.hidden", 1, widest),
                   .heads = settings.count("model.heads", 1, 10000),
                   .sequence = settings.count("model.sequence", 1, longest),
                   .vocabulary = settings.count("model.vocabulary", 2, longest)};
  const std::array keys{"model.layers", "model.hidden", "model.heads", "model.sequence", "model.vocabulary"};
  const auto absent = [&](const char* key) { return settings.count(key, 1, longest) == 0; };
  if (framework == Framework::command && std::ranges::all_of(keys, absent)) return model;
  if (const auto* const key = std::ranges::find_if(keys, absent); key != keys.end())
    throw InputError(fmt("the recipe needs {}; `muster train recipes` lists the complete recipes", *key));
  if (model.hidden % model.heads != 0 && !is_on(settings, "megatron.kv-channels")) {
    throw settings.mistake("model.heads",
                           fmt("is {}, which does not divide model.hidden, {}", model.heads, model.hidden));
  }
  model.key_value_heads = model.heads;
  model.head_size = model.hidden / model.heads;
  model.feed_forward = 4 * model.hidden;
  model.positions = model.sequence;
  model.unknown_keys = unknown_keys_of(settings, framework);
  if (framework == Framework::megatron) read_megatron_model(settings, model);
  if (framework == Framework::foundry) read_foundry_model(settings, model);
  return model;
}

Strings model_notes(const Settings& settings, Framework framework) {
  Strings notes;
  Strings left_out;
  for (const std::string& name : names_in_effect(settings, framework)) {
    if (is_listed(framework, "cost", name)) left_out.push_back(fmt("{}.{}", name_of(framework), name));
  }
  const std::string sharding = settings.text("foundry.fsdp_config.sharding_strategy");
  if (!sharding.empty() && sharding != "FULL_SHARD")
    left_out.emplace_back("foundry.fsdp_config.sharding_strategy");
  if (!left_out.empty()) {
    notes.push_back(
        fmt("the estimates leave out what {} may do to memory and speed", printable(join(left_out, ", "))));
  }
  const MegatronFlags flags(settings);
  if (flags.on("finetune")) {
    notes.emplace_back(
        "megatron.finetune makes every restart begin at step 0; training.from_checkpoint fine-tunes without "
        "that");
  }
  if (flags.on("num-experts") && settings.text("training.kernels") == "plain" &&
      settings.text("code.revision").starts_with("878d65f") && settings.text("code.folder").empty()) {
    notes.emplace_back(
        "this revision of Megatron routes to experts only if Transformer Engine is installed; without it, "
        "take code.revision from `muster train recipes moe-tiny`");
  }
  const bool finds_documents =
      flags.on("eod-mask-loss") || flags.on("reset-attention-mask") || flags.on("reset-position-ids");
  if (finds_documents && !flags.on("tokenizer-type")) {
    notes.emplace_back(
        "Megatron will take the vocabulary's last token for the end of a document; if it is not, as with "
        "Llama and Qwen, set megatron.tokenizer-type and megatron.tokenizer-model");
  }
  if (const std::string tokenizer = settings.text("data.tokenizer");
      tokenizer.starts_with("meta-llama/") && settings.list("data.path").empty()) {
    notes.push_back(
        fmt("the tokenizer {} is gated: accept its licence on the Hub and export HF_TOKEN (on Kubernetes, "
            "use kube.secret), or name a copy's folder in data.tokenizer",
            printable(tokenizer)));
  }
  return notes;
}

}  // namespace muster::train
