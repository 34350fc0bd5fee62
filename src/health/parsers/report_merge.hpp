// Joins what several tools say of one machine.
#pragma once

#include <string_view>

#include "model/observations.hpp"

namespace muster::health {

/// For a report that can show a fault, but is too brief to show that there is none. The machine is unknown,
/// unless other evidence joins it. `remedy` names the command whose output to save instead.
void note_brief_report(Observations& observed, std::string_view report, std::string_view remedy);
/// Evidence of another kind stands beside the brief reports, so they are only listed.
void excuse_brief_reports(Observations& observed);

/// Whether a GPU's own state, as a management tool shows it, has a sign of a fault.
bool shows_trouble(const Part& gpu);

/// Each GPU stays one part, however the two name it, and a gap that the other side fills is dropped. Where
/// both have a value, the known one stands, unless the added report shows trouble.
void merge_report(Observations& known, Observations added);

}  // namespace muster::health
