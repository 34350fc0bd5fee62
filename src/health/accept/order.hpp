// Whether a node has the parts that were ordered. No I/O.
#pragma once

#include "model/profile.hpp"
#include "model/run.hpp"

namespace muster::health::acceptance {

/// A node with less of something than its peers only warns in a check. In a delivery it fails, unless the
/// profile says how much there should be and so has had its word.
void hold_to_the_order(const Profile& profile, Node& node);

/// Whether it says that the node's ports together have a lower rate than those of its peers.
bool is_total_rate(const Finding& finding);

/// Adds a finding for the parts of which nothing says how many there should be.
void note_uncounted_parts(const Profile& profile, Node& node);

}  // namespace muster::health::acceptance
