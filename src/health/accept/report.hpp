// An acceptance, in each format that muster writes.
#pragma once

#include "health/accept/outcome.hpp"
#include "util/output.hpp"

namespace muster::health::acceptance {

/// `page` is where the HTML report is.
void write_text_report(const Outcome& outcome, const std::string& page, bool colour, Output& out);
/// Programs rely on these fields: add to them, but change and remove none. docs/how-to/acceptance.md lists
/// them.
void write_json_report(const Outcome& outcome, Output& out);
/// One page that needs no other file and no network.
void write_html_report(const Outcome& outcome, Output& out);

}  // namespace muster::health::acceptance
