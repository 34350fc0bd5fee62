// A review for people and for programs. docs/how-to/review.md lists the JSON's fields: add to them, but
// change none.
#pragma once

#include "health/review/review.hpp"

namespace muster::health {

/// "Availability was 99.12% over 7 days; 3 nodes are out of service now".
std::string review_headline(const Review& review);
/// The nodes and the period that the figures cover.
Strings review_circumstances(const Review& review);

void write_review_text(const Review& review, Output& out);
void write_review_json(const Review& review, Output& out);

}  // namespace muster::health
