// The GPUs of nvidia-smi's table and CSV. Either may be repeated, as by --loop, and neither need name every
// GPU.
#pragma once

#include "health/parsers/nvidia/smi_report.hpp"

namespace muster::health {

class SmiSamples {
 public:
  /// One GPU at one moment. Its address, number and UUID may each be empty.
  struct Sample {
    SmiGpu gpu;
    std::optional<size_t> number;
    /// What to call the fields that read ERR!.
    Strings errors;
  };

  /// A later value replaces an earlier one, unless that showed trouble. `row` numbers a GPU that has no name
  /// at all. Throws InputError for the GPUs of several machines.
  void add(Sample sample, size_t row);
  bool empty() const { return gpus_.empty(); }
  Observations observations() const;

 private:
  Sample* find(const Sample& sample);

  std::vector<Sample> gpus_;
};

}  // namespace muster::health
