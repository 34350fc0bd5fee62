// Handing a planned job to its scheduler, which keeps it going without the user's terminal.
#pragma once

#include <functional>

#include "workflows/train/plan.hpp"

namespace muster::train {

struct SubmitOptions {
  bool prepare_only = false;
  /// Follow the job to its end.
  bool wait = false;
  bool yes = false;
  bool json = false;
  /// Whether an image's registry says that it does not have it.
  std::function<bool(const std::string& image)> is_gone;
};

/// Prints the plan, and with `yes` writes its files and submits it. Gives the exit code. Throws InputError
/// for a job that cannot start from here.
int submit(const JobPlan& plan, const SubmitOptions& options);

}  // namespace muster::train
