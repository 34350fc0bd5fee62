// A sosreport: thousands of files about one machine, of which muster has a use for a few.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "health/parsers/file_set.hpp"

namespace muster::health {

/// The sosreport's folder, with its last slash, if the path proves that it lies in one; else "".
std::string_view sosreport_proved_by(std::string_view path);
/// Whether the path seems to lie in a sosreport, and is of no use there. This spares reading most of its
/// files.
bool is_sosreport_clutter(std::string_view path);

/// The one node that the files under `folder` describe.
Evidence read_sosreport(std::string_view folder, std::vector<FileRead> files);

}  // namespace muster::health
