// A run that muster wrote with --format json.

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <thread>

#include "health/parsers/nccl/trial_json.hpp"
#include "health/parsers/readers.hpp"
#include "health/parsers/saved_node.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"

namespace muster::health {
namespace {

template <typename Enum>
Enum named(const Json& object, std::string_view name, std::optional<Enum> fallback = std::nullopt) {
  return saved_name<Enum>(text_in(object, name), name, fallback);
}

std::vector<Finding> read_findings(const Json& owner) {
  std::vector<Finding> findings;
  for (const Json& f : elements(owner, "findings")) {
    findings.push_back({text_in(f, "check"), named<Status>(f, "status"), text_in(f, "cause"),
                        named<Action>(f, "action", Action::none), text_in(f, "component"),
                        text_in(f, "component_id"), text_in(f, "message"), text_in(f, "source")});
  }
  return findings;
}

/// Cuts the nodes out of a run's text as it arrives, so that only a few are ever held as JSON.
class RunSplitter {
 public:
  /// The run's object starts at byte `start`.
  explicit RunSplitter(size_t start) : to_skip_(start) {}

  void take(std::string_view block) {
    const size_t skipped = std::min(to_skip_, block.size());
    to_skip_ -= skipped;
    size_t from = 0;
    for (size_t at = skipped; !ended_ && (at = next_bracket(block, at)) < block.size(); ++at) {
      const bool opens = block[at] == '{' || block[at] == '[';
      depth_ += opens ? 1 : -1;
      if (depth_ > deepest) throw InputError("its JSON is nested more than 64 deep");
      if (depth_ > node_depth || (depth_ == node_depth && !opens)) continue;
      keep(block.substr(from, at + (opens ? 0 : 1) - from));
      from = opens ? at : at + 1;
      if (opens) {
        open(block[at]);
      } else {
        close();
      }
    }
    keep(block.substr(from));
  }

  /// Parses the nodes that are waiting, on several threads if they are many.
  void read_batch() {
    constexpr size_t least_per_thread = size_t{1} << 20;
    const size_t threads = std::clamp<size_t>(
        std::min<size_t>(std::thread::hardware_concurrency(), batch_bytes_ / least_per_thread), 1,
        readers_.size());
    const size_t first = nodes.size();
    nodes.resize(first + batch_.size());
    at_once(threads, threads, [&](size_t thread) {
      for (size_t at = thread; at < batch_.size(); at += threads)
        nodes[first + at] = readers_[thread].read(batch_[at], first + at + 1);
    });
    batch_.clear();
    batch_bytes_ = 0;
  }

  /// The text outside the nodes, with a zero in the place of each.
  std::string rest;
  std::vector<Node> nodes;

 private:
  static constexpr int deepest = 64;
  static constexpr int node_depth = 3;
  static constexpr size_t stride = 16;

  /// The place of the next bracket outside a string, or the block's size.
  size_t next_bracket(std::string_view block, size_t at) {
    if (std::exchange(escaped_, false)) ++at;
    while (at < block.size()) {
      while (at + stride <= block.size() && pass_over(block.data() + at)) at += stride;
      for (const size_t end = std::min(at + stride, block.size()); at < end; ++at) {
        const char c = block[at];
        in_string_ = in_string_ != (c == '"');
        if (!is_special(c)) continue;
        if (in_string_ && c == '\\') ++at;
        if (!in_string_ && c != '\\') return at;
      }
    }
    escaped_ = at > block.size();
    return block.size();
  }

  /// A bracket or a backslash. Square brackets differ from braces in one bit.
  static bool is_special(char c) {
    const auto folded = static_cast<char>(c | ' ');
    return (static_cast<unsigned>(folded == '{') | static_cast<unsigned>(folded == '}') |
            static_cast<unsigned>(c == '\\')) != 0;
  }

  /// Takes `stride` bytes at once if none is special. It has no branches, so that it is vectorised.
  bool pass_over(const char* bytes) {
    uint8_t specials = 0;
    uint8_t quotes = 0;
    for (size_t at = 0; at < stride; ++at) {
      specials += static_cast<uint8_t>(is_special(bytes[at]));
      quotes += static_cast<uint8_t>(bytes[at] == '"');
    }
    if (specials == 0) in_string_ = in_string_ != (quotes % 2 == 1);
    return specials == 0;
  }

  void keep(std::string_view text) {
    constexpr size_t node_limit = size_t{64} << 20;
    constexpr size_t rest_limit = size_t{256} << 20;
    constexpr size_t run_limit = size_t{8} << 30;
    (in_node_ ? node_ : rest).append(text);
    bytes_ += text.size();
    if (node_.size() > node_limit) throw InputError("a node of this run is larger than 64 MiB, the limit");
    if (rest.size() > rest_limit) throw InputError("it has more than 256 MiB outside its nodes, the limit");
    if (bytes_ > run_limit) throw InputError("it is larger than 8 GiB, the limit for a saved run");
  }

  void open(char bracket) {
    if (depth_ == node_depth - 1) {
      const std::string_view lead = trim(rest);
      in_nodes_ = bracket == '[' && lead.ends_with(':') &&
                  trim(lead.substr(0, lead.size() - 1)).ends_with("\"nodes\"");
    }
    in_node_ = in_nodes_ && depth_ == node_depth;
  }

  void close() {
    ended_ = depth_ <= 0;
    if (!std::exchange(in_node_, false)) return;
    if (nodes.size() + batch_.size() == most_hosts)
      throw InputError(fmt("it has more than {} nodes", most_hosts));
    rest += '0';
    batch_bytes_ += node_.size();
    batch_.push_back(node_);
    node_.clear();
    constexpr size_t full_batch = size_t{16} << 20;
    if (batch_bytes_ >= full_batch) read_batch();
  }

  std::array<SavedNodeReader, 4> readers_;
  Strings batch_;
  size_t batch_bytes_ = 0;
  std::string node_;
  size_t to_skip_;
  size_t bytes_ = 0;
  int depth_ = 0;
  bool in_string_ = false;
  /// The last block ended with a backslash.
  bool escaped_ = false;
  bool in_nodes_ = false;
  bool in_node_ = false;
  bool ended_ = false;
};

/// Where parse_json_object() will find the object, below any banner.
size_t start_of_run(std::string_view head) {
  const size_t own_line = head.find("\n{");
  if (!trim(head).starts_with('{') && own_line != std::string_view::npos) return own_line + 1;
  return std::min(head.find('{'), head.size());
}

std::optional<int> known_integer(const Json& object, std::string_view name) {
  if (!member(object, name).is_number()) return std::nullopt;
  return integer_in(object, name);
}

std::vector<int> ranks_in(const Json& object, std::string_view name) {
  std::vector<int> ranks;
  for (const Json& rank : elements(object, name))
    ranks.push_back(static_cast<int>(std::clamp(number_of(rank), 0.0, 1e9)));
  return ranks;
}

std::vector<Culprit> culprits_in(const Json& owner, std::string_view name) {
  std::vector<Culprit> culprits;
  for (const Json& c : elements(owner, name)) {
    culprits.push_back({.rank = known_integer(c, "rank"),
                        .node = text_in(c, "node"),
                        .pid = known_integer(c, "pid"),
                        .component = text_in(c, "component"),
                        .blame = named<Blame>(c, "blame"),
                        .cause = text_in(c, "cause"),
                        .message = text_in(c, "message"),
                        .evidence = texts_in(c, "evidence")});
  }
  return culprits;
}

std::optional<Diagnosis> read_diagnosis(const Json& root) {
  const Json& source = member(root, "diagnosis");
  if (source.is_null()) return std::nullopt;
  Diagnosis diagnosis{.job = text_in(source, "job"),
                      .health = named<JobHealth>(source, "health"),
                      .summary = text_in(source, "summary"),
                      .cannot_recover = member(source, "cannot_recover") == true,
                      .transient = member(source, "transient") == true,
                      .culprits = culprits_in(root, "culprits"),
                      .candidates = culprits_in(source, "candidates")};
  for (const Json& r : elements(source, "ranks"))
    diagnosis.ranks.push_back({integer_in(r, "rank"), text_in(r, "node"), named<RankRole>(r, "role")});
  for (const Json& w : elements(source, "waits"))
    diagnosis.waits.push_back({ranks_in(w, "waiting"), ranks_in(w, "awaited"), text_in(w, "operation")});
  for (const Json& m : elements(source, "missing"))
    diagnosis.missing.push_back({text_in(m, "source"), text_in(m, "reason"), text_in(m, "remedy")});
  return diagnosis;
}

Evidence evidence_of_run(RunSplitter& splitter) {
  splitter.read_batch();
  const Json root = parse_json_object(splitter.rest);
  const double format = number_in(root, "format");
  if (format != Run::format)
    throw InputError(fmt("it is a run of format {}, and this muster reads format {}", format, Run::format));
  Evidence evidence{.findings = read_findings(root), .injected = member(root, "injected") == true};
  evidence.started = parse_iso_time(text_in(root, "started")).value_or(0);
  evidence.seconds = number_in(root, "seconds");
  evidence.command = text_in(root, "command");
  evidence.fabric = read_fabric_record(root);
  evidence.diagnosis = read_diagnosis(root);
  evidence.level = parse_enum<Level>(text_in(root, "level"));
  evidence.selection = {texts_in(root, "only"), texts_in(root, "skip")};
  if (elements(root, "nodes").size() != splitter.nodes.size())
    throw InputError("its list of nodes is damaged, or is given twice");
  evidence.nodes = std::move(splitter.nodes);
  if (evidence.nodes.empty() && evidence.findings.empty() && !evidence.diagnosis)
    throw InputError("this run holds no nodes and no findings");
  return evidence;
}

}  // namespace

bool is_saved_run(std::string_view head) {
  return contains(head, "\"verdict\"") ? contains(head, "\"format\"") || contains(head, "\"findings\"")
                                       : trim(head).starts_with('{') && contains(head, "\"findings\"");
}

Evidence read_saved_run(TextInput& input) {
  RunSplitter splitter(start_of_run(input.head()));
  for (std::string_view block = input.next_block(); !block.empty(); block = input.next_block())
    splitter.take(block);
  return evidence_of_run(splitter);
}

Evidence read_saved_run(std::string_view text) {
  RunSplitter splitter(start_of_run(text));
  splitter.take(text);
  return evidence_of_run(splitter);
}

}  // namespace muster::health
