// A finding that has been raised or cleared, for people and for programs.
#pragma once

#include <span>

#include "model/run.hpp"

namespace muster::health {

struct Change {
  double time = 0;
  std::string node;
  bool raised = false;
  Finding finding;
  /// The node's, after the change.
  Status verdict = Status::pass;
  /// The stored run that shows the node then; empty without a history.
  std::string run;

  std::string_view kind() const { return raised ? "raised" : "cleared"; }
  /// "fail kernel.xid gpu3: Xid 79, ...".
  std::string what() const;
};

/// Each ends in a newline.
std::string change_as_text(const Change& change);
std::string change_as_json(const Change& change);
/// The changes, and a `text` that Slack and similar services show as it is.
std::string webhook_body(std::span<const Change> changes);

}  // namespace muster::health
