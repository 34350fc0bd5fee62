#include "probe/amd/throttling.hpp"

#include <algorithm>

#include "model/gpu_facts.hpp"
#include "model/metrics.hpp"

namespace muster::probe {
namespace {

/// None past the table's end, or where all bits are set, as the driver leaves what it does not fill in.
std::optional<uint64_t> table_value(std::string_view table, size_t offset, size_t bytes) {
  if (offset + bytes > table.size()) return std::nullopt;
  const std::string_view field = table.substr(offset, bytes);
  if (field.find_first_not_of('\xFF') == std::string_view::npos) return std::nullopt;
  uint64_t value = 0;
  field.copy(reinterpret_cast<char*>(&value), bytes);
  return value;
}

/// Format 1.3 ends in a mask of throttlers that is the same on every chip: power and current limits in the
/// low 32 bits, which are normal under load, then temperatures.
std::optional<double> reasons_in_mask(std::string_view table) {
  const auto mask = table_value(table, 112, 8);
  if (!mask) return std::nullopt;
  // RDNA3 firmware leaves the hot spot's bit (36) set on a cold card; gpu.temperature covers that sensor.
  constexpr uint64_t temperatures = uint64_t{0x1FEF} << 32;
  constexpr uint64_t processor_hot = uint64_t{0x3} << 46;
  return ((*mask & 0xFFFFFFFF) != 0 ? clock_reason::power_cap : 0) |
         ((*mask & temperatures) != 0 ? clock_reason::software_thermal : 0) |
         ((*mask & processor_hot) != 0 ? clock_reason::hardware_thermal : 0);
}

std::optional<Throttling::Counts> counts_at(std::string_view table, size_t offset) {
  Throttling::Counts counts{};
  for (size_t i = 0; i < counts.size(); ++i) {
    const auto count = table_value(table, offset + (4 * i), 4);
    if (!count) return std::nullopt;
    counts[i] = static_cast<double>(*count);
  }
  return counts;
}

/// Format 1.9 is a list of attributes: each a word that gives its type, id and number of values, and then the
/// values.
std::optional<Throttling::Counts> counts_in_attributes(std::string_view table) {
  constexpr uint64_t id_of_cycles = 9;
  Throttling::Counts counts{};
  size_t found = 0;
  size_t offset = 8;
  while (const auto code = table_value(table, offset, 8)) {
    const uint64_t type = (*code >> 20U) & 0xFU;
    const uint64_t id = (*code >> 10U) & 0x3FFU;
    // Unsigned and signed types alternate, from one byte to eight.
    if (type > 7) break;
    const size_t bytes = size_t{1} << (type / 2);
    if (id == id_of_cycles + found) {
      const auto count = table_value(table, offset + 8, bytes);
      if (!count) break;
      counts[found] = static_cast<double>(*count);
      if (++found == counts.size()) return counts;
    }
    offset += 8 + (bytes * (*code & 0x3FFU));
  }
  return std::nullopt;
}

/// The limits overlap, so the longest is the least that is certain.
double cycles_slowed_by_heat(const Throttling::Counts& counts) {
  return std::max(
      {counts[Throttling::socket_heat], counts[Throttling::regulator_heat], counts[Throttling::memory_heat]});
}

}  // namespace

Throttling Throttling::parse(std::string_view table) {
  if (table.size() < 4 || table[2] != 1) return {};
  switch (table[3]) {
    case 3:
      return {.reasons = reasons_in_mask(table)};
    case 6:
      return {.counts = counts_at(table, 32)};
    case 7:
    case 8:
      return {.counts = counts_at(table, 40)};
    case 9:
      return {.counts = counts_in_attributes(table)};
    default:
      return {};
  }
}

Throttling Throttling::read(const Path& device) {
  return parse(read_file((device / "gpu_metrics").str()).value_or(""));
}

bool Throttling::needs_second_look() const {
  return counts && (cycles_slowed_by_heat(*counts) > 0 || (*counts)[processor_hot] > 0);
}

std::optional<double> Throttling::reasons_since(const Throttling& earlier) const {
  if (!counts) return reasons;
  Counts rise{};
  if (earlier.counts) std::ranges::transform(*counts, *earlier.counts, rise.begin(), std::minus());
  if (rise[cycles] <= 0) return needs_second_look() ? std::nullopt : std::optional(0.0);
  const auto if_lasting = [&](double slowed, uint64_t reason) {
    return 2 * slowed > rise[cycles] ? reason : 0;
  };
  return if_lasting(rise[power], clock_reason::power_cap) |
         if_lasting(cycles_slowed_by_heat(rise), clock_reason::software_thermal) |
         if_lasting(rise[processor_hot], clock_reason::hardware_thermal);
}

void Throttling::add_slowdown_times(Part& gpu) const {
  if (!counts) return;
  // AMD states no length for a cycle, and a millisecond is assumed.
  constexpr double cycles_per_second = 1000;
  gpu.add(metric::slowdown_time, cycles_slowed_by_heat(*counts) / cycles_per_second, {}, "thermal");
  gpu.add(metric::slowdown_time, (*counts)[processor_hot] / cycles_per_second, {}, "hardware-thermal");
}

}  // namespace muster::probe
