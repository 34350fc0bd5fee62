// What probes and file readers produce and rules consume: facts about one node, with no judgement in them.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/check_ids.hpp"
#include "util/enum_names.hpp"
#include "util/symbol.hpp"

namespace muster::inline model {

enum class ReadingKind : uint8_t { gauge, counter, series };
constexpr auto names_of(ReadingKind /*tag*/) { return std::array{"gauge", "counter", "series"}; }

/// What a reading measures. Those that rules use are listed in metrics.hpp.
struct Metric {
  std::string_view name;
  std::string_view unit;
  ReadingKind kind = ReadingKind::gauge;
  /// The name's FNV-1a hash. Rules spend most of their time looking readings up.
  uint64_t key = [](std::string_view text) {
    uint64_t hash = 0xCBF29CE484222325;
    for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
    return hash;
  }(name);
};

/// A lasting copy of a metric that was read from a file or the wire.
const Metric& intern(const Metric& metric);

/// One value a second.
using Series = std::vector<double>;
using Value = std::variant<double, std::string, Series>;

struct Reading {
  const Metric* metric = nullptr;
  Value value;
  /// Kernel, data and duration. Figures are comparable only when their methods are equal.
  Symbol method;
  /// The other end of a link, or which one of several (a sensor, a service) this is about.
  Symbol peer;
  /// Seconds since 1970; zero when a file does not say.
  double time = 0;

  bool is(const Metric& other) const { return metric->key == other.key; }
  /// A measured rate, of which more is better.
  bool is_speed() const {
    return !method.empty() && metric->kind == ReadingKind::gauge && metric->unit.ends_with("/s");
  }
  double number() const;
  std::string_view text() const;
  const Series& series() const;
};

enum class PartKind : uint8_t { host, gpu, rdma_port, interface, nvme, mount, workload };
constexpr auto names_of(PartKind /*tag*/) {
  return std::array{"host", "gpu", "rdma-port", "interface", "nvme", "mount", "workload"};
}

/// A component of a node, with its readings.
struct Part {
  PartKind kind = PartKind::host;
  /// What probes agree on, within a kind: a GPU's PCI address, a port's name, a mount point.
  std::string key;
  /// For people, such as "gpu3". Empty means the key.
  std::string label;
  /// What survives renumbering: a UUID, GUID or serial number. Empty means the key.
  std::string identity;
  std::vector<Reading> readings;

  const std::string& name() const { return label.empty() ? key : label; }
  const std::string& id() const { return identity.empty() ? key : identity; }

  /// These add nothing when there is no value, so a failed read never becomes a zero.
  void add(const Metric& metric, std::optional<double> number, Symbol method = {}, Symbol peer = {});
  void add_text(const Metric& metric, std::string_view text, Symbol peer = {});
  void add_series(const Metric& metric, Series series, Symbol method = {});

  /// The latest reading of a metric, or null.
  const Reading* find(const Metric& metric) const;
  std::vector<const Reading*> find_all(const Metric& metric) const;
  std::optional<double> number(const Metric& metric) const;
  std::string_view text(const Metric& metric) const;
  /// Read, and not zero.
  bool flag(const Metric& metric) const { return number(metric).value_or(0) != 0; }
};

/// All the log lines of one boot that say the same thing about the same device.
struct Event {
  Symbol name;
  /// The Xid or SXid number.
  int code = 0;
  /// What the line says of itself: "fatal", "nonfatal", or for Xid 154 the action asked for.
  std::string detail;
  /// A PCI address, an interface or a server.
  std::string subject;
  double count = 0;
  /// The most that fell within any 24 hours.
  double most_in_a_day = 0;
  /// Positions in the log: /dev/kmsg's sequence number where there is one, else rising with the text.
  double first = 0;
  double last = 0;
  /// Zero is the latest boot.
  int boots_ago = 0;
  /// The first of the lines.
  std::string line;
  /// What was done about it, if someone has recorded a repair since its last line.
  std::string repair;

  /// The same thing about the same device in the same boot.
  bool is_like(const Event& other) const {
    return name == other.name && code == other.code && subject == other.subject && detail == other.detail &&
           boots_ago == other.boots_ago;
  }
};

enum class GapReason : uint8_t {
  /// Does not apply here: no such hardware, or this device or VM cannot report it.
  unsupported,
  /// This user, container or job may not see it.
  denied,
  /// A library or a feature that the check needs is not there.
  unavailable,
  busy,
  timeout,
  interrupted,
  failed,
};
constexpr auto names_of(GapReason /*tag*/) {
  return std::array{"unsupported", "denied", "unavailable", "busy", "timeout", "interrupted", "failed"};
}

/// The reason why a check has no readings.
struct Gap {
  std::string check;
  /// A part's name, or empty for the whole node.
  std::string component;
  GapReason reason = GapReason::failed;
  std::string detail;

  bool operator==(const Gap&) const = default;
};

struct Observations {
  /// A deque, so that references survive adding parts.
  std::deque<Part> parts;
  std::vector<Event> events;
  std::vector<Gap> gaps;

  /// Finds or adds a part.
  Part& part(PartKind kind, std::string_view key);
  Part& host() { return part(PartKind::host, ""); }
  /// An empty part if nothing is known of the host.
  const Part& host() const;
  const Part* find(PartKind kind, std::string_view key) const;
  /// The same physical part as one seen at another time, or null.
  const Part* find_same(const Part& other) const;
  std::vector<const Part*> all(PartKind kind) const;
  bool empty() const { return parts.empty() && events.empty() && gaps.empty(); }

  void add_gap(std::string_view check, GapReason reason, std::string detail, std::string_view component = "");
  /// Takes in later observations. A later reading replaces the one of the same metric, except that a counter
  /// that has moved keeps its first value too, so that rules can see the rise, and a speed measured again
  /// keeps both.
  void merge(Observations later);
};

}  // namespace muster::inline model
