// Applies every rule to a run's observations.
#pragma once

#include <optional>
#include <vector>

#include "model/profile.hpp"
#include "model/run.hpp"

namespace muster {

/// Which profile each node is held to.
class ProfileChoice {
 public:
  ProfileChoice(const std::vector<Profile>& known, std::optional<Profile> forced)
      : known_(known), forced_(std::move(forced)) {}

  /// The forced one; else the one that a saved run names; else by VM size, then by GPU model; else an empty
  /// one.
  const Profile& of(const Node& node) const;
  bool is_forced() const { return forced_.has_value(); }

 private:
  const std::vector<Profile>& known_;
  std::optional<Profile> forced_;
};

/// Replaces every node's findings and sets its profile.
void judge_run(Run& run, const ProfileChoice& profiles);

/// Throws InputError for a name that is no group and no check.
void validate(const Selection& selection);

}  // namespace muster
