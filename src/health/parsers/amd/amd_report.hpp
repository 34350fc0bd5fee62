// The reports of AMD's two management tools, in the one shape into which their JSON and text are all read.
#pragma once

#include <map>
#include <string>

#include "model/observations.hpp"
#include "util/json.hpp"

namespace muster::health {

/// One GPU's values by their paths in lower case, such as "temperature/hotspot". A list is its length.
class AmdValues {
 public:
  using Keys = std::initializer_list<const char*>;

  /// The path that a reader sets for a GPU whose every sensor failed.
  static constexpr const char* silent = "(silent)";

  void take(const Json& object, const std::string& prefix = "");
  /// Of a count of errors or a temperature that is given again, the higher is kept.
  void set(const std::string& path, std::string_view value);

  /// These give the first of the keys that has a real value.
  std::string text(Keys keys) const;
  std::optional<double> number(Keys keys) const { return leading_number(text(keys)); }
  std::optional<double> mebibytes(Keys keys) const;
  /// Over the paths that start and end so; none if no such path has a number.
  std::optional<double> sum(const std::string& start, std::string_view end) const;

 private:
  std::map<std::string, std::string> values_;
};

using AmdGpus = std::map<int64_t, AmdValues>;

/// Finds or adds a GPU. Throws InputError for too many.
AmdValues& amd_gpu_at(AmdGpus& gpus, int64_t index);

/// `whole_report` is the command whose output would be enough to judge by.
Observations amd_observations(const AmdGpus& gpus, std::string driver, std::string_view whole_report);
/// The same for text, which is often only a summary. `report` names it.
Observations amd_text_observations(const AmdGpus& gpus, std::string driver, std::string_view report,
                                   std::string_view whole_report);

}  // namespace muster::health
