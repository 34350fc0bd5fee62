// Wrong answers from a GPU.
#pragma once

#include "health/rules/rule.hpp"

namespace muster::health {

/// Fails the GPU, and says so if the error was injected.
void fail_as_corrupt(const Part& gpu, Verdicts& out, const std::string& message);

/// Judges the wrong results that the tests of the units found in `test`, which is "units" or "burn". True if
/// there were any.
bool judge_wrong_units(const Part& gpu, std::string_view test, Verdicts& out);

}  // namespace muster::health
