// From JSON Lines or Parquet to a dataset, on this machine.
#pragma once

#include "util/clock.hpp"
#include "workflows/data/batch.hpp"
#include "workflows/data/input/inputs.hpp"
#include "workflows/data/output/sink.hpp"
#include "workflows/data/output/workspace.hpp"

namespace muster::data {

struct TokenizeOptions {
  Strings inputs;
  /// A path, or a name on the Hub.
  std::string tokenizer;
  Dataset output;
  DocumentFilter selection;
  bool skip_bad = false;
  bool overwrite = false;
  /// Zero for the CPUs that this process may use.
  size_t threads = 0;
  Seconds checkpoint_interval = 10s;

  /// Megatron. The text is empty for the tokenizer's `eos_token`.
  bool append_eod = false;
  std::string eod_text;

  MdsOptions mds;
  std::string bos_text;
  std::string eos_text;
};

struct TokenizedPart {
  Dataset dataset;
  Counts counts;
  /// By an earlier run.
  bool already = false;
};

/// The options, checked, and with the tokenizer loaded.
class TokenizeJob {
 public:
  explicit TokenizeJob(TokenizeOptions options);

  const TokenizeOptions& options() const { return options_; }
  const Tokenizer& tokenizer() const { return tokenizer_; }

  /// What an earlier run made of these inputs, if it finished. Throws InputError if that run skipped bad
  /// lines and this one may not.
  std::optional<TokenizedPart> finished(const Inputs& inputs, const Dataset& dataset) const;
  /// Goes on from an earlier run's checkpoint, if there is one. Throws InputError at a bad line.
  TokenizedPart run(const Inputs& inputs, const Dataset& dataset) const;

  /// Throws InputError if none of these parts would hold data. It is called before an old dataset is touched,
  /// and as a rule reads only the first lines.
  void refuse_empty_result(const std::vector<Inputs>& parts) const;

 private:
  /// Reads only as far as it takes to find `enough` tokens.
  Counts count_until(const Inputs& inputs, const Framing& framing, uint64_t enough) const;
  void frame_for_megatron();
  void frame_for_mds();
  void refuse_if_skipped(const Counts& counts, const Path& list) const;
  std::string recipe(const Inputs& inputs) const;
  void fill(const Inputs& inputs, OutputWorkspace& workspace) const;

  TokenizeOptions options_;
  Tokenizer tokenizer_;
  Framing framing_;
};

}  // namespace muster::data
