// The sizes that each kind of parallelism may have for a model, taken alone.
#pragma once

#include "workflows/train/job.hpp"

namespace muster::train {

using Numbers = std::vector<int64_t>;

/// One way of dividing the work.
struct Dimension {
  /// Its key under `parallel`.
  std::string_view name;
  int64_t ParallelLayout::* size;
};

inline constexpr std::array<Dimension, 6> dimensions{{{"tensor", &ParallelLayout::tensor},
                                                      {"pipeline", &ParallelLayout::pipeline},
                                                      {"data", &ParallelLayout::data},
                                                      {"context", &ParallelLayout::context},
                                                      {"expert", &ParallelLayout::expert},
                                                      {"virtual", &ParallelLayout::virtual_stages}}};

/// What a search tries. The data-parallel size follows from the others.
struct LayoutChoices {
  Numbers tensor, pipeline, context, expert, virtual_stages;
};

/// The size that `given` fixes, else those that muster may choose.
LayoutChoices layout_choices(const TrainingJob& job, const ParallelLayout& given);
/// Throws InputError, naming the setting, for a model or a fixed size that the framework would refuse.
void check_against_model(const TrainingJob& job);
Numbers divisors(int64_t number, int64_t most);

}  // namespace muster::train
