// A list of things, as a table for people or as JSON.
#pragma once

#include <variant>
#include <vector>

#include "model/run.hpp"
#include "report/output.hpp"

namespace muster {

struct Listing {
  using Cell = std::variant<std::string, double>;

  /// The key of the array in JSON, and the keys of its objects.
  std::string name;
  Strings columns;
  std::vector<std::vector<Cell>> rows;
};

void write_listing(const Listing& listing, bool json, Output& out);

/// What changed between two runs: verdicts, findings, versions, and speeds that moved by 3% or more.
Listing differences(const Run& earlier, const Run& later);

/// A profile that describes the nodes of a sound run. Throws InputError if the run is not one, or they
/// differ.
void write_profile_of(const Run& run, Output& out);

}  // namespace muster
