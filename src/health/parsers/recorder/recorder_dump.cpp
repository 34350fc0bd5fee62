// The fields are those of PyTorch's FlightRecorder.hpp, from release 2.4 on.

#include "health/parsers/recorder/recorder_dump.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>

#include "health/parsers/recorder/plain_data.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

using Item = PlainData::Value;

constexpr size_t most_entries = size_t{1} << 20;
constexpr size_t most_groups = 4096;
constexpr size_t most_unfinished = 4096;
/// JSON takes ten times its size in memory.
constexpr size_t most_json_bytes = size_t{64} << 20;

int64_t whole_number(const Item& item, int64_t otherwise = 0) {
  return static_cast<int64_t>(std::clamp(item.number(static_cast<double>(otherwise)), -1.0, 1e15));
}

float seconds_of(double value) { return static_cast<float>(std::clamp(value, 0.0, 1e9)); }

std::string_view short_text(const Item& item) { return item.text().substr(0, 200); }

/// Reads "[0, 8, 16]". None for a list that is damaged or too long.
std::vector<RankRange> rank_ranges(std::string_view text) {
  std::vector<RankRange> ranges;
  int count = 0;
  for (const char* at = text.begin(); at != text.end();) {
    if (!is_digit(*at)) {
      ++at;
      continue;
    }
    int rank = 0;
    const auto [end, error] = std::from_chars(at, text.end(), rank);
    if (error != std::errc() || rank >= most_ranks || ++count > most_ranks) return {};
    at = end;
    RankRange* last = ranges.empty() ? nullptr : &ranges.back();
    if (last != nullptr && last->count == 1) last->stride = rank - last->first;
    if (last != nullptr && rank == last->first + (last->count * last->stride)) {
      ++last->count;
    } else {
      ranges.push_back({.first = rank});
    }
  }
  return ranges;
}

/// The collectives whose inputs have the same size on every rank. In an all-to-all, a gather or a scatter,
/// and an all-gather into a list, they may differ by design.
bool has_one_shape(std::string_view name) {
  return name == "all_reduce" || name == "broadcast" || name == "reduce" || name == "_all_gather_base" ||
         name == "_reduce_scatter_base";
}

class DumpReader {
 public:
  DumpReader(const PlainData& data, Item top, size_t size) : data_(data), top_(top), text_left_(size) {}

  Expected<RecorderDump> read(size_t most_finished) {
    const Item entries = data_.find(top_, "entries");
    const Item config = data_.find(top_, "pg_config");
    if (entries.kind != PlainData::Kind::list && config.kind != PlainData::Kind::dictionary)
      return as_error("it has neither 'entries' nor 'pg_config', so it is not a dump of the flight recorder");
    const std::span<const Item> all = data_.items(entries);
    if (all.size() > most_entries) return as_error(fmt("it has more than {} entries", most_entries));
    read_groups(config);
    read_status();
    if (!all.empty()) {
      dump_.is_gloo = field(all.back(), "profiling_name").text().starts_with("gloo:");
      dump_.timeout = seconds_of(field(all.back(), "timeout_ms").number() / 1000);
    }
    for (size_t i = all.size(); i-- > 0 && dump_.groups.size() < most_groups;)
      read_entry(all[i], most_finished);
    if (dump_.groups.size() >= most_groups) return as_error(fmt("it has {} groups or more", most_groups));
    std::ranges::reverse(dump_.operations);
    drop_latest_unfinished();
    return std::move(dump_);
  }

 private:
  /// What is known of a group while its entries are read, the latest first.
  struct GroupState {
    bool seen = false;
    /// Its sends and receives up to this number have finished.
    int64_t finished_transfers = -1;
    /// The batch whose members are being read, by its two counters.
    std::optional<std::pair<int64_t, int64_t>> batch;
    OperationState batch_state = OperationState::issued;
  };

  struct Status {
    int64_t issued = -1;
    int64_t finished = -1;
  };

  Item field(const Item& entry, std::string_view key) const { return data_.find(entry, key); }

  /// Interning takes a lock, and a dump repeats a few texts thousands of times.
  Symbol symbol(std::string_view text) {
    const auto found = symbols_.find(text);
    return found != symbols_.end() ? found->second : symbols_.emplace(text, printable(text)).first->second;
  }

  uint16_t group_named(std::string_view name, std::string_view description) {
    const auto [found, fresh] = groups_.try_emplace(name, static_cast<uint16_t>(dump_.groups.size()));
    if (fresh) {
      dump_.groups.push_back({symbol(name), symbol(description)});
      states_.emplace_back();
    }
    return found->second;
  }

  void read_groups(const Item& config) {
    const std::span<const Item> pairs = data_.items(config);
    for (size_t i = 0; i + 1 < pairs.size() && dump_.groups.size() < most_groups; i += 2) {
      // Gloo lists one group, with no name.
      if (pairs[i].text().empty()) continue;
      const uint16_t group = group_named(short_text(pairs[i]), short_text(field(pairs[i + 1], "desc")));
      // Groups with the same members share one text, which must not multiply the work without bound.
      const std::string_view ranks = field(pairs[i + 1], "ranks").text();
      if (ranks.size() / 64 > text_left_) continue;
      text_left_ -= ranks.size() / 64;
      dump_.groups[group].members = rank_ranges(ranks);
      if (dump_.groups[group].members.size() > text_left_) dump_.groups[group].members = {};
      text_left_ -= dump_.groups[group].members.size();
    }
  }

  void read_status() {
    const std::span<const Item> pairs = data_.items(field(top_, "pg_status"));
    for (size_t i = 0; i + 1 < std::min(pairs.size(), 2 * most_groups); i += 2) {
      status_[whole_number(pairs[i], -1)] = {
          whole_number(field(pairs[i + 1], "last_enqueued_collective"), -1),
          whole_number(field(pairs[i + 1], "last_completed_collective"), -1)};
    }
  }

  /// pg_status goes by an id that only entries tie to a name. It counts sends and receives in the same fields
  /// as collectives, so it is used only for the kind of the group's latest entry.
  void take_status(const Item& entry, const RecordedOperation& latest) {
    const auto status = status_.find(whole_number(field(entry, "pg_id"), -1));
    if (status == status_.end() || dump_.is_gloo) return;
    if (status->second.issued > latest.sequence || status->second.finished > latest.sequence) return;
    if (latest.is_point_to_point) {
      // Each pair of ranks has a stream of its own, so the latest to finish says nothing of earlier ones.
      if (status->second.finished == latest.sequence && status->second.issued == latest.sequence)
        states_[latest.group].finished_transfers = latest.sequence;
    } else {
      dump_.groups[latest.group].last_finished = status->second.finished;
    }
  }

  OperationState state_of(const Item& entry) const {
    const std::string_view state = field(entry, "state").text();
    if (state == "completed" || field(entry, "retired").number() != 0) return OperationState::finished;
    return state == "started" ? OperationState::started : OperationState::issued;
  }

  void read_entry(const Item& entry, size_t most_finished) {
    RecordedOperation operation{.state = state_of(entry)};
    const std::span<const Item> group = data_.items(field(entry, "process_group"));
    if (group.empty()) return;
    operation.group = group_named(short_text(group[0]), short_text(group.back()));
    GroupState& state = states_[operation.group];
    RecordedGroup& counts = dump_.groups[operation.group];
    const std::string_view name = after(short_text(field(entry, "profiling_name")), ":");
    // Most entries have finished long ago, and add nothing to what later ones of their kind have shown.
    const bool is_transfer = name.starts_with("send") || name.starts_with("recv");
    if (operation.state == OperationState::finished && finished_ >= most_finished && name != "coalesced" &&
        (is_transfer ? state.seen : counts.last_finished >= 0 && counts.last_issued >= 0))
      return;
    const std::pair counters(whole_number(field(entry, "collective_seq_id")),
                             whole_number(field(entry, "p2p_seq_id")));
    operation.is_point_to_point = is_transfer || field(entry, "is_p2p").number() != 0;
    operation.sequence = operation.is_point_to_point ? counters.second : counters.first;
    if (!std::exchange(state.seen, true)) take_status(entry, operation);

    // The members of a batch never change their state. An entry after them has the state of them all.
    if (name == "coalesced") {
      state.batch = counters;
      state.batch_state = operation.state;
      return;
    }
    if (state.batch == counters) operation.state = state.batch_state;
    if (operation.is_point_to_point && operation.sequence <= state.finished_transfers)
      operation.state = OperationState::finished;
    if (!operation.is_point_to_point) {
      counts.last_issued = std::max(counts.last_issued, operation.sequence);
      // NCCL runs a group's collectives in order, but Gloo runs two at once.
      if (!dump_.is_gloo && operation.sequence <= counts.last_finished)
        operation.state = OperationState::finished;
      if (operation.state == OperationState::finished)
        counts.last_finished = std::max(counts.last_finished, operation.sequence);
    }
    if (operation.state == OperationState::finished && finished_++ >= most_finished) return;
    describe(entry, name, operation);
    dump_.operations.push_back(operation);
  }

  void describe(const Item& entry, std::string_view name, RecordedOperation& operation) {
    operation.name = symbol(before(name, " "));
    if (has_one_shape(name)) operation.shape = shape_of(entry);
    // "send 0->3" and "recv 0<-3" both end in the other side.
    if (operation.is_point_to_point && contains(name, " ")) {
      const auto peer = parse_integer(name.substr(name.find_last_not_of("0123456789") + 1));
      operation.peer = peer && *peer < most_ranks ? static_cast<int>(*peer) : -1;
    }
    operation.call_site = call_site_of(entry);
    operation.issued = std::clamp(field(entry, "time_created_ns").number() / 1e9, 0.0, 1e11);
    operation.duration = seconds_of(field(entry, "duration_ms").number() / 1000);
    operation.seen_finished =
        seconds_of((field(entry, "time_discovered_completed_ns").number() / 1e9) - operation.issued);
  }

  /// Such as "1024 Float". Ranks may see the same elements in different dimensions.
  Symbol shape_of(const Item& entry) {
    const std::span<const Item> tensors = data_.items(field(entry, "input_sizes"));
    const std::span<const Item> types = data_.items(field(entry, "input_dtypes"));
    if (tensors.size() != 1 || data_.items(tensors[0]).size() > 64) return {};
    double elements = 1;
    for (const Item& size : data_.items(tensors[0]))
      elements = std::min(elements * static_cast<double>(whole_number(size)), 1e15);
    const std::string_view type = types.empty() ? "" : short_text(types[0]);
    return symbol(trim(fmt("{} {}", static_cast<int64_t>(elements), type)));
  }

  /// The innermost frame outside PyTorch.
  Symbol call_site_of(const Item& entry) {
    const std::span<const Item> frames = data_.items(field(entry, "frames"));
    for (const Item& frame : frames.first(std::min<size_t>(frames.size(), 32))) {
      const std::string_view file = field(frame, "filename").text();
      if (file.size() > 1000 || !file.ends_with(".py") || contains(file, "/torch/")) continue;
      return symbol(fmt("{} ({}:{})", short_text(field(frame, "name")), base_name(file),
                        whole_number(field(frame, "line"))));
    }
    return {};
  }

  void drop_latest_unfinished() {
    size_t unfinished = 0;
    std::erase_if(dump_.operations, [&](const RecordedOperation& operation) {
      return operation.state != OperationState::finished && ++unfinished > most_unfinished;
    });
    dump_.operations.shrink_to_fit();
  }

  const PlainData& data_;
  Item top_;
  /// Bounds the work and the memory for lists of ranks by the size of the dump.
  size_t text_left_;
  RecorderDump dump_;
  std::map<std::string_view, uint16_t> groups_;
  std::vector<GroupState> states_;
  std::map<int64_t, Status> status_;
  std::map<std::string, Symbol, std::less<>> symbols_;
  size_t finished_ = 0;
};

bool is_pickle(std::string_view bytes) {
  return bytes.size() >= 2 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5;
}

}  // namespace

bool looks_like_recorder_dump(std::string_view head) {
  if (is_pickle(head)) return true;
  return trim(without_bom(head)).starts_with('{') &&
         (contains(head, "\"pg_config\"") || contains(head, "\"collective_seq_id\""));
}

Expected<RecorderDump> read_recorder_dump(std::string_view bytes, size_t most_finished) {
  if (bytes.empty()) return as_error("it is empty");
  PlainData data;
  if (is_pickle(bytes)) {
    return data.read_pickle(bytes).and_then(
        [&](const Item& top) { return DumpReader(data, top, bytes.size()).read(most_finished); });
  }
  if (bytes.size() > most_json_bytes)
    return as_error(fmt("a dump in JSON may have at most {} MiB", most_json_bytes >> 20));
  try {
    const Json json = parse_json_object(without_bom(bytes));
    return DumpReader(data, data.read_json(json), bytes.size()).read(most_finished);
  } catch (const InputError& error) {
    return as_error(error.what());
  }
}

}  // namespace muster::health
