// nvidia-smi's report, in the one shape into which its text, XML, table and CSV are all read.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/observations.hpp"

namespace muster::health {

/// Values by path, such as "eccerrors/volatile/dramcorrectable". A path that repeats keeps its first value.
using SmiFields = std::map<std::string, std::string, std::less<>>;

struct SmiGpu {
  std::string address;
  SmiFields fields;
};

struct SmiReport {
  SmiFields fields;
  std::vector<SmiGpu> gpus;
};

/// A name as it stands in a path: its letters and digits, in lower case.
std::string smi_key(std::string_view name);

/// The path for a column of --query-gpu, named in lower case; "" for one that is not used. All the columns of
/// one count of ECC errors share a path, which is meant for the largest: the total, if it was asked for.
std::string smi_path_of_column(std::string name);

/// Adds the readings that the fields hold.
void describe_gpu(const SmiGpu& source, Part& gpu);
Observations observations_of(const SmiReport& report);

}  // namespace muster::health
