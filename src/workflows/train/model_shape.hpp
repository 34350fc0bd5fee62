// The model that a recipe describes, as its framework will build it.
#pragma once

#include "workflows/train/settings.hpp"

namespace muster::train {

enum class Framework : uint8_t;

/// A decoder-only transformer. What a recipe does not say is as in GPT-3.
struct ModelShape {
  int64_t layers = 0;
  int64_t hidden = 0;
  int64_t heads = 0;
  int64_t sequence = 0;
  int64_t vocabulary = 0;

  /// Fewer than `heads` with grouped-query attention.
  int64_t key_value_heads = 0;
  int64_t head_size = 0;
  /// The inner width of a layer's MLP, or of each of its experts.
  int64_t feed_forward = 0;
  /// Zero in a dense model.
  int64_t experts = 0;
  int64_t experts_per_token = 1;
  /// The rows of a learned position embedding; zero for a model that has none.
  int64_t positions = 0;
  /// The vocabulary is padded until each tensor-parallel rank's share is a multiple of this.
  int64_t vocabulary_multiple = 1;

  bool swiglu = false;
  bool rms_norm = false;
  bool query_key_norm = false;
  bool bias = true;
  bool query_key_value_bias = true;
  bool tied_embeddings = true;
  bool attention_dropout = true;
  bool hidden_dropout = true;

  /// The keys that may change the model in a way that the fields above do not tell. With any, nothing can be
  /// estimated.
  Strings unknown_keys;
};

/// Reads `model`, and the framework's own settings that change it. Throws InputError.
ModelShape read_model(const Settings& settings, Framework framework);
/// Whether the key is given, and is neither false nor null.
bool is_on(const Settings& settings, const std::string& key);
/// What the user should know about the framework's settings, such as those that the estimates leave out.
Strings model_notes(const Settings& settings, Framework framework);

}  // namespace muster::train
