// Every check. docs/reference/checks.md describes each one, and a test keeps the two in step.
#pragma once

#include <initializer_list>
#include <span>

#include "health/rules/rule.hpp"

namespace muster::health {

/// What the code that acts on findings must know of a check.
enum class CheckTrait : uint8_t {
  /// It loads the GPUs, so it needs them idle.
  stresses_gpus,
  /// It reports lines of the kernel log, which a second look would only repeat.
  logged,
  /// It reads a log or a lifetime count, which keeps lesser events that no repair removes.
  cumulative,
  /// Any check of the node shows its fault, without earlier counters or other nodes to compare with.
  self_evident,
};

class CheckTraits {
 public:
  constexpr CheckTraits(std::initializer_list<CheckTrait> traits = {}) {
    for (const CheckTrait trait : traits) bits_ |= bit_of(trait);
  }
  constexpr bool has(CheckTrait trait) const { return (bits_ & bit_of(trait)) != 0; }

 private:
  static constexpr unsigned bit_of(CheckTrait trait) { return 1U << static_cast<unsigned>(trait); }

  unsigned bits_ = 0;
};

struct Check {
  std::string_view name;
  /// The least level that runs it.
  Level level;
  /// What it says when it finds nothing.
  std::string_view when_sound;
  /// Null for a check that only gaps are filed under.
  Rule* rule;
  CheckTraits traits;

  bool has(CheckTrait trait) const { return traits.has(trait); }
};

/// A check that is about several nodes or a service, and so has no level and no rule for one node.
struct CommandCheck {
  std::string_view name;
  /// The commands that make it.
  std::string_view commands;
  std::string_view subject;
};

std::span<const Check> all_checks();
std::span<const CommandCheck> all_command_checks();
/// A name that the table lacks, such as that of a finding about the fabric, gives a quick check with no
/// traits.
const Check& check_named(std::string_view name);

}  // namespace muster::health
