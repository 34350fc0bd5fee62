// Finds the events in a kernel log, at the speed of reading it and in bounded memory.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/log_patterns.hpp"
#include "model/observations.hpp"

namespace muster {

struct LogLine;

class KernelLogScanner {
 public:
  /// Different events (by host, boot, kind and device) past this many are refused with an InputError.
  static constexpr size_t event_limit = 20000;

  /// Takes whole lines.
  void feed(std::string_view lines);
  /// The events by host; "" where lines name none.
  std::map<std::string, std::vector<Event>> finish();
  /// An Xid line that ends before its code does, or "".
  const std::string& cut_line() const { return cut_line_; }

 private:
  struct Tally {
    std::string host;
    int boot = 0;
    Event event;
    /// The times within a day of the latest.
    std::deque<double> times;
  };

  void take_line(std::string_view text, uint64_t candidates, double position);
  void guide(const LogPattern& pattern, const LogLine& line, const Sighting& sighting);
  void count(const LogPattern& pattern, const LogLine& line, const Sighting& sighting, double position);

  double offset_ = 0;
  /// The number of the current boot, by host; "" counts the marks that name no host.
  std::map<std::string, int, std::less<>> boots_;
  std::string gpu_in_trouble_;
  std::string key_;
  std::unordered_map<std::string, Tally> tallies_;
  std::string cut_line_;
};

}  // namespace muster
