// What the data commands print when they end, for people or as JSON.
#pragma once

#include "util/output.hpp"
#include "workflows/data/hub/fetch.hpp"
#include "workflows/data/tokenize.hpp"
#include "workflows/data/verify.hpp"

namespace muster::data {

struct TokenizeOutcome {
  std::vector<TokenizedPart> made;
  /// The file that names several parts, or "".
  std::string summary;
  Strings passed_over;
  double seconds = 0;
};

void write_fetched(const Fetched& fetched, bool json, Output& out);
void write_made(const TokenizeOutcome& outcome, bool json, Output& out);
void write_merged(const Dataset& dataset, bool json, Output& out);
void write_verdicts(const std::vector<DatasetVerdict>& verdicts, bool json, Output& out);

}  // namespace muster::data
