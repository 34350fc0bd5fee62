// The figures that are followed from day to day, and how few samples of each a day keeps. No I/O.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/observations.hpp"

namespace muster::health::figures {

inline constexpr int64_t milliseconds_a_day = 86'400'000;

enum class Nature : uint8_t {
  /// Measured by a test; less is worse.
  speed,
  /// Under a test's load, which is the same each time.
  test_temperature,
  /// Outside any job, with no work on the GPU.
  idle_temperature,
  /// During or just after somebody's job, so it means something only beside the node's other GPUs.
  job_temperature,
  /// A count over the part's life.
  wear,
  /// A count that starts again with each boot.
  errors,
};

struct Kind {
  /// As stored, so it never changes.
  std::string_view key;
  std::string_view name;
  std::string_view unit;
  Nature nature;
  /// The least worsening that is reported: for a speed a fraction of it, and otherwise in the unit.
  double least = 0;
  /// The reading that gives it, where one does.
  const Metric* metric = nullptr;

  bool is_count() const { return nature == Nature::wear || nature == Nature::errors; }
};

/// Null for a figure of a newer muster.
const Kind* kind_of_figure(std::string_view key);

/// Whole numbers, so that a sample is the same in every history that it has passed through.
struct Sample {
  /// Since 1970.
  int64_t milliseconds = 0;
  int64_t hundredths = 0;
  /// For a count of errors, a hash of the boot's id. For a speed or a temperature, the median of the node's
  /// comparable parts at that moment, in hundredths, or zero if it has none.
  int64_t context = 0;

  double time() const { return static_cast<double>(milliseconds) / 1000; }
  double value() const { return static_cast<double>(hundredths) / 100; }
  double others() const { return static_cast<double>(context) / 100; }
  int64_t day() const { return milliseconds / milliseconds_a_day; }
  auto operator<=>(const Sample&) const = default;
};

struct Figure {
  std::string key;
  /// Samples are comparable only within one method.
  std::string method;
  /// The oldest first.
  std::vector<Sample> samples;

  bool is_like(const Figure& other) const { return key == other.key && method == other.method; }
};

struct PartFigures {
  std::string identity;
  std::string component;
  std::vector<Figure> figures;
};

/// One sample of each figure that the readings give.
std::vector<PartFigures> figures_in(const Observations& observed, int64_t milliseconds);

/// Sorts one day's samples of a figure, and keeps a few. Which ones depends only on the set of all that were
/// ever offered, so histories that exchange their samples come to agree.
void thin(const Kind& kind, std::vector<Sample>& samples);

}  // namespace muster::health::figures
