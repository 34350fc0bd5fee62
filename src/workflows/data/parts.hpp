// A corpus cut into parts that are made independently, on any machines that share its files.
#pragma once

#include "workflows/data/tokenize.hpp"

namespace muster::data {

class Parts {
 public:
  /// A `count` of zero gives a part to every 8 GB. Every machine arrives at the same parts.
  Parts(const TokenizeJob& job, const Inputs& inputs, size_t count);

  const TokenizeJob& job() const { return job_; }
  /// What was asked for, and how many there are: compressed files cannot be cut.
  size_t requested() const { return requested_; }
  size_t size() const { return inputs_.size(); }
  uint64_t bytes(size_t part) const { return total_bytes(inputs_[part]); }
  bool reads_parquet() const;
  Dataset dataset(size_t part) const { return whole_.part(part); }
  Path summary() const { return whole_.summary(); }

  /// Throws InputError if other output stands in the place of one of them, unless it is to be overwritten.
  std::vector<size_t> unfinished() const;
  /// For --overwrite: none of them counts as finished any more.
  void forget() const;
  /// Both make what is unfinished, and write the summary if no part is missing then. The first gives nothing
  /// for a part that has no input.
  std::vector<TokenizedPart> run_one(size_t part) const;
  std::vector<TokenizedPart> run_all() const;
  /// If all are finished, writes the summary, sees to the parts of earlier runs, and gives them.
  std::optional<std::vector<TokenizedPart>> conclude() const;

 private:
  TokenizedPart run(size_t part) const;
  std::string summary_text(const std::vector<TokenizedPart>& made) const;

  const TokenizeJob& job_;
  Dataset whole_;
  size_t requested_;
  std::vector<Inputs> inputs_;
};

}  // namespace muster::data
