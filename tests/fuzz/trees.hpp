// The parsers that read a folder. In their input, a line `@PATH` begins each file.
#pragma once

#include "parsers.hpp"

namespace muster::fuzz {

void machine_tree(const Input& input);
void mds_tree(const Input& input);
void tuning_tree(const Input& input);

}  // namespace muster::fuzz
