// The rules are those of llama.cpp's llama-hparams.cpp and src/models, as of May 2026.

#include "workflows/llm/model.hpp"

#include <cmath>

#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::llm {
namespace {

/// Which layers slide, where the file need not say.
struct Sliding {
  std::string_view architecture;
  /// One layer in so many sees everything: the last of them, or the first.
  size_t period;
  bool full_first = false;
  /// Where llama.cpp has a window of its own, and whether that wins over the file's.
  double window = 0;
  bool fixed = false;
};

constexpr auto sliding_architectures = std::to_array<Sliding>({
    {"gemma2", 2, false, 4096},
    {"gemma3", 6},
    {"gemma3n", 5},
    {"gpt-oss", 2},
    {"cohere2", 4},
    {"olmo2", 4},
    {"exaone4", 4},
    {"exaone-moe", 4},
    {"afmoe", 4},
    {"plamo3", 8},
    {"llama4", 4, false, 8192, true},
    {"smallthinker", 4, true, 4096, true},
});

/// These keep every token in every attention layer, even where the file names a window.
constexpr std::string_view plain_architectures =
    "llama mistral3 qwen2 qwen2moe qwen3 qwen3moe qwen3next qwen35 qwen35moe phi2 phi3 gemma gpt2 gptneox "
    "falcon "
    "falcon-h1 command-r deci deepseek deepseek2 glm4 glm4moe granite granitemoe granitehybrid jamba mamba "
    "mamba2 "
    "nemotron nemotron_h nemotron_h_moe olmo olmoe rwkv6 rwkv7 smollm3 starcoder2";

/// The keys of one architecture, which must all be sensible counts.
class Keys {
 public:
  explicit Keys(const Gguf& gguf) : gguf_(gguf), prefix_(gguf.text("general.architecture") + ".") {}

  [[noreturn]] void refuse(std::string_view problem) const {
    throw InputError(
        fmt("{} does not describe a usable model: {}", printable(gguf_.path), printable(problem, 200)));
  }

  size_t length(std::string_view key) const {
    const auto found = gguf_.numbers.find(prefix_ + std::string(key));
    return found == gguf_.numbers.end() ? 0 : found->second.size();
  }

  /// A list has one value for each layer.
  double get(std::string_view key, double fallback = 0, size_t layer = 0) const {
    const std::string name = prefix_ + std::string(key);
    const auto found = gguf_.numbers.find(name);
    if (found == gguf_.numbers.end()) return fallback;
    const std::vector<double>& values = found->second;
    if (values.size() != 1 && layer >= values.size())
      refuse(fmt("{} has no value for layer {}", name, layer));
    const double value = values[values.size() == 1 ? 0 : layer];
    double most = 0x1p24;
    if (contains(key, "context")) most = 0x1p30;
    if (contains(key, "head_count")) most = 4096;
    if (const bool in_range = value >= 0 && value <= most; !in_range || value != std::trunc(value))
      refuse(fmt("{} is not valid: {}", name, value));
    return value;
  }

  double need(std::string_view key) const {
    const double value = get(key);
    if (value == 0) refuse(fmt("{}{} is missing or zero", prefix_, key));
    return value;
  }

 private:
  const Gguf& gguf_;
  std::string prefix_;
};

class Describer {
 public:
  explicit Describer(const Gguf& gguf) : gguf_(gguf), keys_(gguf) {
    model_.architecture = gguf.text("general.architecture");
    if (model_.architecture.empty() || !is_made_of(model_.architecture, "-_."))
      keys_.refuse("general.architecture is missing, or is not a name");
    const double layers = keys_.need("block_count");
    if (layers > most_layers)
      keys_.refuse(fmt("its count of {} layers is not valid; the limit is {}", layers, most_layers));
    model_.layers.resize(static_cast<size_t>(layers));
    recurrent_.resize(model_.layers.size());
    embedding_ = keys_.need("embedding_length");
    model_.context = keys_.need("context_length");
    model_.original_context = keys_.get("rope.scaling.original_context_length");
    if (model_.original_context == 0) model_.original_context = model_.context;
    model_.can_use_flash_attention = model_.architecture != "grok";
    find_sliding();
  }

  ModelDescription describe() {
    for (const Tensor& tensor : gguf_.tensors) add(tensor);
    if (model_.input_weights == 0 && model_.parameters == 0) keys_.refuse("it lists no tensors");
    if (!has_output_) model_.output_weights += model_.tied_weights = embedding_bytes_;
    // Layers for predicting further tokens count as blocks, and take no part in an ordinary run.
    const double running = static_cast<double>(model_.layers.size()) - keys_.get("nextn_predict_layers");
    const double caching =
        model_.architecture == "gemma3n" ? 20 : running - keys_.get("attention.shared_kv_layers");
    if (running < 1 || caching < 1) keys_.refuse("none of its layers would run");
    for (size_t index = 0; index < model_.layers.size(); ++index) {
      if (static_cast<double>(index) < running) {
        describe_layer(index, static_cast<double>(index) < caching);
      } else if (!model_.architecture.starts_with("qwen35")) {
        model_.layers[index] = {};
      }
    }
    return model_;
  }

 private:
  void find_sliding() {
    const auto* known = std::ranges::find(sliding_architectures, model_.architecture, &Sliding::architecture);
    const auto plain = words(plain_architectures);
    if (std::ranges::find(plain, model_.architecture) != plain.end()) return;
    if (known != sliding_architectures.end()) {
      sliding_ = *known;
      const double declared = keys_.get("attention.sliding_window", sliding_.window);
      if (!sliding_.fixed || declared == 0) sliding_.window = declared;
    } else if (keys_.length(pattern_key) > 1) {
      sliding_.window = keys_.get("attention.sliding_window");
    } else {
      model_.notes.push_back(
          fmt("muster does not know the architecture '{}', so its KV cache is an upper bound",
              model_.architecture));
    }
  }

  double window_of(size_t index) const {
    if (keys_.length(pattern_key) > 1) return keys_.get(pattern_key, 0, index) != 0 ? sliding_.window : 0;
    const auto period = static_cast<size_t>(keys_.get(pattern_key, static_cast<double>(sliding_.period)));
    const bool full = period != 0 && index % period == (sliding_.full_first ? 0 : period - 1);
    return full ? 0 : sliding_.window;
  }

  void add(const Tensor& tensor) {
    const std::string_view name = tensor.name;
    model_.parameters += tensor.elements;
    if (const auto index = tensor.layer()) {
      if (*index >= model_.layers.size())
        keys_.refuse(fmt("'{}' is past its {} layers", name, model_.layers.size()));
      model_.layers[*index].weights += tensor.bytes;
      if (contains(name, "_exps")) model_.layers[*index].experts += tensor.bytes;
      if (contains(name, ".ssm_") || contains(name, ".shortconv.") || contains(name, ".time_mix_"))
        recurrent_[*index] = true;
    } else if (contains(name, "token_embd.") || name.starts_with("position_embd.") ||
               name.starts_with("token_types.")) {
      model_.input_weights += tensor.bytes;
    } else {
      model_.output_weights += tensor.bytes;
    }
    has_output_ = has_output_ || name == "output.weight";
    if (name == "token_embd.weight") {
      embedding_bytes_ = tensor.bytes;
      model_.vocabulary = tensor.elements / std::max(tensor.row_length, 1.0);
    }
  }

  /// In f32 numbers.
  double state_size(double heads) const {
    if (const double head = keys_.get("wkv.head_size"); head > 0)
      return embedding_ * (keys_.get("token_shift_count", 2) + head);
    if (const double cache = keys_.get("shortconv.l_cache"); cache > 0) return embedding_ * (cache - 1);
    const double history = std::max(keys_.get("ssm.conv_kernel", 4), 1.0) - 1;
    if (const double head = keys_.get("kda.head_dim"); head > 0) return heads * head * ((3 * history) + head);
    const double inner = keys_.get("ssm.inner_size");
    const double state = keys_.get("ssm.state_size");
    return (history * (inner + (2 * keys_.get("ssm.group_count") * state))) + (state * inner);
  }

  void describe_layer(size_t index, bool caches) {
    Layer& layer = model_.layers[index];
    const double heads = keys_.get("attention.head_count", 0, index);
    const double cached_heads = keys_.get("attention.head_count_kv", heads, index);
    if (layer.weights == 0 && heads > 0) keys_.refuse(fmt("it lists no tensor of layer {}", index));
    const bool alternates = model_.architecture == "qwen3next" || model_.architecture.starts_with("qwen35");
    const auto interval = static_cast<size_t>(keys_.get("full_attention_interval", alternates ? 4 : 1));
    const bool recurrent = recurrent_[index] || (interval > 1 && (index + 1) % interval != 0);
    if (recurrent) layer.state = 4 * state_size(heads);

    const double expert_width =
        keys_.get("expert_feed_forward_length", keys_.get("feed_forward_length", 0, index));
    const double routed = keys_.get("expert_used_count") * ((3 * expert_width) + (2 * embedding_));
    // A recurrent layer works through a batch in chunks, with many copies of its inner width.
    const double widest = std::max({4 * keys_.get("feed_forward_length", 0, index), routed,
                                    recurrent ? 24 * keys_.get("ssm.inner_size") : 0});
    model_.activations = std::max(model_.activations, widest + (10 * embedding_));
    if (!caches || cached_heads == 0 || (recurrent && model_.architecture != "falcon-h1")) return;

    if (heads == 0) keys_.refuse(fmt("layer {} has KV heads and no attention heads", index));
    model_.heads = std::max(model_.heads, heads);
    layer.window = window_of(index);
    const auto head_length = [&](const std::string& key) {
      const double usual = keys_.get(key, std::floor(embedding_ / heads));
      const double length = layer.window > 0 ? keys_.get(key + "_swa", usual) : usual;
      if (length == 0) keys_.refuse("its attention heads have no length");
      if (std::fmod(length, 32) != 0) model_.can_quantise_cache = false;
      return length;
    };
    layer.keys = cached_heads * head_length("attention.key_length");
    // Latent attention reads its values out of the keys.
    const bool latent =
        keys_.get("attention.key_length_mla") > 0 && keys_.get("attention.value_length_mla") > 0;
    layer.values = latent ? 0 : cached_heads * head_length("attention.value_length");
  }

  static constexpr std::string_view pattern_key = "attention.sliding_window_pattern";

  const Gguf& gguf_;
  Keys keys_;
  ModelDescription model_;
  Sliding sliding_{};
  std::vector<bool> recurrent_;
  double embedding_ = 0;
  double embedding_bytes_ = 0;
  bool has_output_ = false;
};

}  // namespace

std::string ModelDescription::kind() const {
  const auto any = [&](double Layer::* field) {
    return std::ranges::any_of(layers, [&](const Layer& layer) { return layer.*field > 0; });
  };
  Strings kinds{any(&Layer::experts) ? "mixture-of-experts" : "dense"};
  if (any(&Layer::window)) kinds.emplace_back("sliding-window");
  if (any(&Layer::state)) kinds.emplace_back(any(&Layer::keys) ? "hybrid" : "recurrent");
  return join(kinds, ", ");
}

ModelDescription describe_model(const Gguf& gguf) { return Describer(gguf).describe(); }

}  // namespace muster::llm
