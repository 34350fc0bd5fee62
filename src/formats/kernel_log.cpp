#include "formats/kernel_log.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.hpp"
#include "base/format.hpp"
#include "formats/log_line.hpp"

namespace muster {
namespace {

/// Finds all the keywords in one pass. Wherever a keyword of 7 bytes lies, one of its first four 4-byte
/// pieces starts at a multiple of 4; so only every fourth position is looked up, in a table of those pieces.
class KeywordIndex {
 public:
  static constexpr size_t stride = 4;

  KeywordIndex() {
    const auto patterns = log_patterns();
    if (patterns.size() > 64) throw std::logic_error("the patterns no longer fit a 64-bit set");
    for (size_t pattern = 0; pattern < patterns.size(); ++pattern) {
      for (size_t offset = 0; offset < stride; ++offset) {
        uint16_t& slot = slots_[hash(patterns[pattern].keyword.data() + offset)];
        if (slot == 0) {
          slot = static_cast<uint16_t>(buckets_.size());
          buckets_.emplace_back();
        }
        buckets_[slot].push_back({patterns[pattern].keyword, offset, uint64_t{1} << pattern});
      }
    }
  }

  bool may_match(const char* piece) const { return slots_[hash(piece)] != 0; }

  /// The set of patterns whose keyword covers the piece at `at`.
  uint64_t matches(std::string_view text, size_t at) const {
    uint64_t found = 0;
    for (const Entry& entry : buckets_[slots_[hash(text.data() + at)]]) {
      if (at >= entry.offset && text.substr(at - entry.offset).starts_with(entry.keyword)) found |= entry.bit;
    }
    return found;
  }

 private:
  struct Entry {
    std::string_view keyword;
    size_t offset;
    uint64_t bit;
  };

  static uint32_t hash(const char* piece) {
    uint32_t word = 0;
    std::memcpy(&word, piece, sizeof word);
    return word * 0x9E3779B1U >> 18;
  }

  std::array<uint16_t, size_t{1} << 14> slots_{};
  std::vector<std::vector<Entry>> buckets_{1};
};

}  // namespace

void KernelLogScanner::feed(std::string_view lines) {
  static const KeywordIndex index;
  constexpr size_t stride = KeywordIndex::stride;
  for (size_t at = 0; at + stride <= lines.size(); at += stride) {
    if (!index.may_match(lines.data() + at)) continue;
    uint64_t candidates = index.matches(lines, at);
    if (candidates == 0) continue;

    const void* newline = memrchr(lines.data(), '\n', at);
    const size_t start =
        newline == nullptr ? 0 : static_cast<size_t>(static_cast<const char*>(newline) - lines.data()) + 1;
    const size_t end = std::min(lines.find('\n', at), lines.size());
    while (at + (2 * stride) <= end) {
      at += stride;
      if (index.may_match(lines.data() + at)) candidates |= index.matches(lines, at);
    }
    take_line(lines.substr(start, end - start), candidates, offset_ + static_cast<double>(start));
  }
  offset_ += static_cast<double>(lines.size());
}

void KernelLogScanner::take_line(std::string_view text, uint64_t candidates, double position) {
  const LogLine line = parse_log_line(text);
  for (; candidates != 0; candidates &= candidates - 1) {
    const LogPattern& pattern = log_patterns()[static_cast<size_t>(std::countr_zero(candidates))];
    // A monitor or a sudo line that quotes a fault is not the fault.
    if (!line.from_kernel() && (pattern.program.empty() || !line.program.starts_with(pattern.program)))
      continue;
    Sighting sighting;
    if (!pattern.read(line.message, sighting)) continue;
    if (pattern.name == event::off_the_bus && sighting.subject.empty()) sighting.subject = gpu_in_trouble_;
    if (pattern.name == event::xid && sighting.code == 0) cut_line_ = printable(line.message, 200);
    if (pattern.name.empty()) {
      guide(pattern, line, sighting);
    } else {
      count(pattern, line, sighting, line.sequence.value_or(position));
    }
    return;
  }
}

void KernelLogScanner::guide(const LogPattern& pattern, const LogLine& line, const Sighting& sighting) {
  if (pattern.keyword == gpu_intro_keyword) {
    gpu_in_trouble_ = sighting.subject;
  } else if (line.message.starts_with(pattern.keyword) && boots_.size() < event_limit) {
    ++boots_[std::string(line.host.substr(0, 255))];
  }
}

void KernelLogScanner::count(const LogPattern& pattern, const LogLine& line, const Sighting& sighting,
                             double position) {
  const auto boots_of = [&](std::string_view host) {
    const auto found = boots_.find(host);
    return found == boots_.end() ? 0 : found->second;
  };
  const std::string_view host = line.host.substr(0, 255);
  const std::string_view subject = std::string_view(sighting.subject).substr(0, 100);
  const std::string_view detail = sighting.detail.substr(0, 20);
  const int boot = boots_of("") + (host.empty() ? 0 : boots_of(host));
  key_.assign(host).append("\n").append(pattern.name).append(subject).append("\n").append(detail);
  for (const int number : {boot, sighting.code})
    key_.append(reinterpret_cast<const char*>(&number), sizeof number);

  const auto [found, fresh] = tallies_.try_emplace(key_);
  Tally& tally = found->second;
  Event& event = tally.event;
  if (fresh) {
    if (tallies_.size() > event_limit) {
      throw InputError(
          fmt("it holds more than {} different events; split it by host or by boot", event_limit));
    }
    tally.host = host;
    tally.boot = boot;
    event = {.name = pattern.name,
             .code = sighting.code,
             .detail = std::string(detail),
             .subject = printable(subject),
             .first = position,
             .line = printable(line.message, 300)};
  }
  ++event.count;
  event.last = position;

  // Only flaps are judged by how close together they come. With no times, all count as close.
  if (pattern.name != event::carrier_lost && pattern.name != event::link_down) return;
  const double time = line.time().value_or(0);
  while (!tally.times.empty() && (std::abs(time - tally.times.front()) > 86400 || tally.times.size() >= 99)) {
    tally.times.pop_front();
  }
  tally.times.push_back(time);
  event.most_in_a_day = std::max(event.most_in_a_day, static_cast<double>(tally.times.size()));
}

std::map<std::string, std::vector<Event>> KernelLogScanner::finish() {
  std::map<std::string, std::vector<Event>> by_host;
  for (auto& [key, tally] : tallies_) {
    tally.event.boots_ago = boots_[""] + (tally.host.empty() ? 0 : boots_[tally.host]) - tally.boot;
    by_host[tally.host].push_back(std::move(tally.event));
  }
  for (auto& [host, events] : by_host) {
    std::ranges::sort(events, {}, [](const Event& e) { return std::pair(-e.boots_ago, e.first); });
  }
  return by_host;
}

}  // namespace muster
