#include "health/parsers/kernel/kernel_log.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "model/event_names.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

/// Finds all the keywords in one pass. Wherever a keyword of 7 bytes lies, one of its first four 4-byte
/// pieces starts at a multiple of 4; so only every fourth position is looked up, in a table of those pieces.
class KeywordIndex {
 public:
  static constexpr size_t stride = 4;

  KeywordIndex() {
    const auto patterns = log_patterns();
    for (size_t pattern = 0; pattern < patterns.size(); ++pattern) {
      const std::string& keyword = patterns[pattern].keyword;
      if (keyword.size() < shortest_keyword) throw std::logic_error("too short a keyword: " + keyword);
      for (size_t offset = 0; offset < stride; ++offset) {
        const LogEntry entry{keyword, offset, pattern};
        if (offset + stride <= keyword.size()) {
          add(keyword.data() + offset, entry);
          continue;
        }
        // The last piece of a 6-byte keyword ends with whatever follows it.
        for (char next = ' '; next <= '~'; ++next) add((keyword.substr(offset) + next).data(), entry);
      }
    }
  }

  bool may_match(const char* piece) const { return slots_[hash(piece)] != 0; }

  /// Adds the patterns whose keyword covers the piece at `at`.
  void find(std::string_view text, size_t at, std::vector<size_t>& patterns) const {
    for (const LogEntry& entry : buckets_[slots_[hash(text.data() + at)]]) {
      const size_t start = at - entry.offset;
      const size_t last = start + entry.keyword.size() - 1;
      // Many keywords share a piece, and their last byte rules most of them out without a call to memcmp.
      if (at < entry.offset || last >= text.size() || text[last] != entry.keyword.back()) continue;
      if (text.substr(start).starts_with(entry.keyword)) patterns.push_back(entry.pattern);
    }
  }

 private:
  struct LogEntry {
    std::string_view keyword;
    size_t offset;
    size_t pattern;
  };

  static constexpr int hash_bits = 16;

  static uint32_t hash(const char* piece) {
    uint32_t word = 0;
    std::memcpy(&word, piece, sizeof word);
    return word * 0x9E3779B1U >> (32 - hash_bits);
  }

  void add(const char* piece, const LogEntry& entry) {
    uint16_t& slot = slots_[hash(piece)];
    if (slot == 0) {
      slot = static_cast<uint16_t>(buckets_.size());
      buckets_.emplace_back();
    }
    buckets_[slot].push_back(entry);
  }

  std::array<uint16_t, size_t{1} << hash_bits> slots_{};
  std::vector<std::vector<LogEntry>> buckets_{1};
};

/// Where the line that holds the byte at `at` starts.
size_t line_start(std::string_view text, size_t at) {
  const void* newline = memrchr(text.data(), '\n', at);
  return newline == nullptr ? 0 : static_cast<size_t>(static_cast<const char*>(newline) - text.data()) + 1;
}

LogLine line_from(std::string_view text, size_t start) {
  return parse_log_line(before(text.substr(start), "\n"));
}

/// The later lines of a message are indented, and belong to the head above them. The journal's mark of a
/// boot belongs to the line below it.
LogLine neighbour_with_head(std::string_view text, size_t start, size_t end) {
  const bool is_boot_mark = text.substr(start).starts_with("-- ");
  if (is_boot_mark && end + 1 < text.size()) return line_from(text, end + 1);
  if (is_boot_mark && start > 0) return line_from(text, line_start(text, start - 1));
  constexpr int longest_message = 12;
  for (int lines = 0; lines < longest_message && start > 0 && text[start] == ' '; ++lines)
    start = line_start(text, start - 1);
  return line_from(text, start);
}

}  // namespace

void KernelLogScanner::feed(std::string_view lines) {
  static const KeywordIndex index;
  constexpr size_t stride = KeywordIndex::stride;
  for (size_t at = 0; at + stride <= lines.size(); at += stride) {
    if (!index.may_match(lines.data() + at)) continue;
    index.find(lines, at, candidates_);
    if (candidates_.empty()) continue;

    const size_t start = line_start(lines, at);
    const size_t end = std::min(lines.find('\n', at), lines.size());
    while (at + (2 * stride) <= end) {
      at += stride;
      if (index.may_match(lines.data() + at)) index.find(lines, at, candidates_);
    }
    take_line(lines, start, end);
    candidates_.clear();
  }
  sample_times(lines);
  offset_ += static_cast<double>(lines.size());
}

void KernelLogScanner::take_line(std::string_view lines, size_t start, size_t end) {
  const std::string_view text = lines.substr(start, end - start);
  LogLine line = parse_log_line(text);
  if (!line.recognised) {
    const std::string_view message = line.message;
    if (const LogLine head = neighbour_with_head(lines, start, end); head.recognised) line = head;
    line.message = message;
    if (text.starts_with("-- ")) line.program = {};
  }
  if (!line.recognised && !trusts_bare_lines_) {
    if (!reads_like_the_kernel(line.message)) return;
    trusts_bare_lines_ = line.message.starts_with("NVRM: ");
  }
  std::ranges::sort(candidates_);
  candidates_.erase(std::ranges::unique(candidates_).begin(), candidates_.end());
  for (const size_t candidate : candidates_) {
    const LogPattern& pattern = log_patterns()[candidate];
    if (!pattern.matches(line, facts_)) continue;
    if (pattern.event == event::xid && facts_.code == 0) cut_line_ = printable(line.message, 200);
    if (pattern.role != PatternRole::harmless) record(&pattern, line, start);
    return;
  }
}

/// The times of a few ordinary lines show which way the log runs, even if only one line matched.
void KernelLogScanner::sample_times(std::string_view lines) {
  const auto sample = [&](size_t start) {
    const LogLine line = line_from(lines, start);
    if (line.recognised) record(nullptr, line, start);
  };
  if (lines.empty()) return;
  facts_ = {};
  const size_t last = line_start(lines, lines.size() - 1);
  constexpr int first_lines = 16;
  size_t start = 0;
  for (int count = 0; offset_ == 0 && count < first_lines && start < last; ++count) {
    sample(start);
    start = lines.find('\n', start) + 1;
  }
  sample(last);
}

void KernelLogScanner::record(const LogPattern* pattern, const LogLine& line, size_t start) {
  if (facts_.subject.size() > 100) facts_.subject.resize(100);
  if (facts_.detail.size() > 20) facts_.detail.resize(20);
  if (pattern != nullptr && pattern->role == PatternRole::boot) ++boot_marks_;
  const LogTime time = line.time();
  Sighting* sighting = place_for(pattern, line.host.substr(0, 255), time);
  if (sighting == nullptr) return;
  if (sighting->pattern == nullptr && pattern != nullptr) {
    sighting->pattern = pattern;
    sighting->facts = facts_;
    if (!pattern->event.empty()) sighting->message = line.message.substr(0, 400);
  }
  sighting->facts.seconds = std::max(sighting->facts.seconds, facts_.seconds);
  sighting->time = time;
  sighting->uptime = line.uptime.empty() ? std::nullopt : leading_number(line.uptime);
  sighting->sequence = line.sequence;
  sighting->position = offset_ + static_cast<double>(start);
  sighting->has_head = line.recognised;
}

/// Each line gets a sighting of its own until a budget is spent. From then on, like lines between two boot
/// marks share one, which has the time of the latest. Null if the line is earlier than that.
Sighting* KernelLogScanner::place_for(const LogPattern* pattern, std::string_view host, const LogTime& time) {
  key_.assign(host).append("\n").append(facts_.subject).append("\n").append(facts_.detail);
  const std::array<intptr_t, 2> numbers{reinterpret_cast<intptr_t>(pattern), facts_.code};
  key_.append(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
  LikeLines& like = like_lines_[key_];
  auto own = sightings_.find(host);
  if (own == sightings_.end()) own = sightings_.try_emplace(std::string(host)).first;
  std::vector<Sighting>& sightings = own->second;

  if (like.overflow && like.boot_marks == boot_marks_) {
    Sighting& shared = sightings[*like.overflow];
    ++shared.count;
    const bool earlier =
        time.is_date() && time.clock == shared.time.clock && time.seconds < shared.time.seconds;
    return earlier ? nullptr : &shared;
  }
  if (like_lines_.size() > event_limit || ++sighting_count_ > 10 * event_limit)
    throw InputError(fmt("it holds more than {} different events; split it by host or by boot", event_limit));
  const size_t budget = sighting_count_ < event_limit ? 1000 : 8;
  if (++like.kept > budget) {
    like.overflow = sightings.size();
    like.boot_marks = boot_marks_;
  }
  return &sightings.emplace_back();
}

std::map<std::string, std::vector<Event>> KernelLogScanner::finish(const std::string& default_host) {
  if (!default_host.empty()) {
    std::ranges::move(sightings_[""], std::back_inserter(sightings_[default_host]));
    sightings_.erase("");
  }
  std::map<std::string, std::vector<Event>> by_host;
  for (auto& [host, sightings] : sightings_) {
    std::vector<Event> events = events_of(sort_into_timelines(std::move(sightings)));
    if (!events.empty()) by_host[host] = std::move(events);
  }
  return by_host;
}

std::vector<Event> KernelLogScanner::finish_as_one_host() {
  std::vector<Sighting> all;
  for (auto& [host, sightings] : sightings_) std::ranges::move(sightings, std::back_inserter(all));
  return events_of(sort_into_timelines(std::move(all)));
}

}  // namespace muster::health
