// Replays a trace of real faults through muster's escalation and probation.
//   bench-probation TRACE    TRACE is fault_trace.json of stepfun-ai/InfiniteHBD-Trace, plain or compressed
// The policy is tuned on the trace's first half, and judged on its second. docs/reference/lemons.md states
// what the replay assumes.

#include <cmath>
#include <cstdio>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>

#include "health/repair/escalation.hpp"
#include "health/repair/probation.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/input/text_input.hpp"
#include "util/json.hpp"

namespace muster::health {
namespace {

constexpr double servers = 400;
/// A replacement keeps a node out for this many days more than the trace's repair took.
constexpr double replacement_days = 2;
/// What a fault costs, in node-days: 45 minutes of a job of 128 nodes.
constexpr double fault_cost = 4;

/// Times are in days.
struct Fault {
  double began = 0;
  double ended = HUGE_VAL;
  /// The trace names only the kind of part, such as "GPU", so all of one kind count as one part.
  std::string part;
  Finding finding;
};
using Faults = std::vector<Fault>;

/// The finding that muster's checks would give.
Finding finding_of(const Json& type) {
  const std::string part = text_in(type, "Class");
  const std::string what = text_in(type, "Desc");
  Finding finding{.check = part, .status = Status::fail, .action = Action::drain};
  if (part == "GPU") finding.component = "gpu0";
  if (text_in(type, "Level") == "Software Failure") {
    finding.action = Action::configure;
  } else if (contains(what, "Temperature")) {
    finding.cause = "hot";
  } else if (contains(what, "ECC") || contains(what, "xid")) {
    finding.action = Action::reset;
  } else if (part == "GPU" && !contains(what, "link")) {
    finding.action = Action::reboot;
  } else if (text_in(type, "Level") == "Hardware Failure") {
    finding.action = Action::reseat;
  }
  return finding;
}

std::map<std::string, Faults> read_trace(const std::string& path) {
  const Json events = parse_json_or_null(TextInput(path).read_all(size_t{64} << 20));
  if (!events.is_array() || events.empty()) throw InputError(path + " is no list of events");
  std::map<std::string, Faults> nodes;
  std::map<std::pair<std::string, std::string>, std::deque<size_t>> open;
  for (const Json& event : events) {
    const Json& type = member(event, "fault_type");
    Faults& faults = nodes[text_in(event, "node_id")];
    std::deque<size_t>& like = open[{text_in(event, "node_id"), json_text(type)}];
    if (text_in(event, "event_type") == "fault_start") {
      like.push_back(faults.size());
      faults.push_back({number_in(event, "event_time"), HUGE_VAL, text_in(type, "Class"), finding_of(type)});
    } else if (!like.empty()) {
      faults[like.front()].ended = number_in(event, "event_time");
      like.pop_front();
    }
  }
  return nodes;
}

struct Half {
  std::vector<Faults> nodes;
  double began = 0;
  double ended = 0;
  double faults = 0;
  /// An average node's faults a day, by the kind of part.
  std::map<std::string, double> rates;

  Half(const std::map<std::string, Faults>& trace, double from, double until) : began(from), ended(until) {
    for (const auto& [name, all] : trace) {
      Faults& own = nodes.emplace_back();
      for (const Fault& fault : all) {
        if (fault.began < from || fault.began >= until) continue;
        own.push_back(fault);
        own.back().ended = std::min(fault.ended, until);
        rates[fault.part] += 1 / (servers * (until - from));
        ++faults;
      }
    }
  }
};

struct Tally {
  double avoided = 0;
  double replacements = 0;

  double net() const { return (avoided * fault_cost) - (replacements * replacement_days); }
  Tally operator+(const Tally& other) const {
    return {avoided + other.avoided, replacements + other.replacements};
  }
};

/// What a node's replacements do to its later faults. If they `cure`, the part's faults in the trace give way
/// to those of an average part. Either way, no job meets a fault while the node is held.
struct Replacements {
  const Half* half = nullptr;
  bool cure = false;
  std::vector<const Fault*> made;

  bool avoid(const Fault& fault) const {
    return std::ranges::any_of(made, [&](const Fault* at) {
      return fault.began >= at->ended &&
             (fault.began < at->ended + replacement_days || (cure && fault.part == at->part));
    });
  }
  /// A fault of a part whose replacement is under way calls for no second one.
  bool cover(const Fault& fault) const {
    return std::ranges::any_of(
        made, [&](const Fault* at) { return fault.part == at->part && fault.began < at->ended; });
  }
  Tally add(const Fault& fault) {
    made.push_back(&fault);
    const double days_left = std::max(half->ended - fault.ended - replacement_days, 0.0);
    return {cure ? -half->rates.at(fault.part) * days_left : 0, 1};
  }
};

/// What the history would hold of a node that muster tends.
class TendedNode {
 public:
  /// Whether muster would have the part replaced. Any lesser remedy is carried out, and the node is resumed
  /// when the trace's fault ends.
  bool needs_replacement(const Fault& fault, const ProbationPolicy& policy) {
    const double now = in_seconds(fault.began);
    carry_out_until(now);
    past_.runs.push_back({.started = now, .nodes = {{.findings = {fault.finding}}}});
    const DrainReason reason = reason_for(fault.finding, Level::quick);
    past_.actions.push_back({.time = now, .action = "drain", .detail = write_reason(reason)});
    const Remedy due =
        escalation_of({.finding = fault.finding, .time = now}, {}, {now, now, reason}, past_, policy).due;
    const double held = due == Remedy::replace ? replacement_days : 0;
    pending_.emplace(in_seconds(fault.ended + held), std::pair(due, fault.finding.component));
    return due == Remedy::replace;
  }

 private:
  static double in_seconds(double days) { return (days + 20000) * 86400; }

  void carry_out_until(double now) {
    while (!pending_.empty() && pending_.begin()->first <= now) {
      // Just before its end, since the next fault may begin at the same time.
      const double time = pending_.begin()->first - 0.5;
      const auto [remedy, component] = pending_.extract(pending_.begin()).mapped();
      if (remedy == Remedy::replace) past_.hardware_changes.push_back(time);
      if (remedy == Remedy::mend) past_.repairs.push_back({time, component});
      if (remedy == Remedy::reset || remedy == Remedy::reboot)
        past_.actions.push_back({.time = time, .action = std::string(name_of(remedy))});
      if (pending_.empty()) past_.actions.push_back({.time = time, .action = "resume"});
    }
  }

  NodePast past_;
  std::multimap<double, std::pair<Remedy, std::string>> pending_;
};

/// Without `policy`, every hardware fault leads to a replacement.
Tally replay(const Half& half, const std::optional<ProbationPolicy>& policy, bool cure) {
  Tally tally;
  for (const Faults& faults : half.nodes) {
    TendedNode node;
    Replacements replacements{&half, cure};
    for (const Fault& fault : faults) {
      if (replacements.avoid(fault)) {
        ++tally.avoided;
      } else if (!replacements.cover(fault) &&
                 (policy ? node.needs_replacement(fault, *policy) : is_of_hardware(fault.finding))) {
        tally = tally + replacements.add(fault);
      }
    }
  }
  return tally;
}

/// Tries every choice of replacements for a node's faults from `next` on.
Tally best_choice(const Faults& faults, size_t next, const Replacements& so_far) {
  if (next == faults.size()) return {};
  const Tally kept = best_choice(faults, next + 1, so_far);
  if (so_far.avoid(faults[next])) return kept + Tally{1, 0};
  Replacements more = so_far;
  const Tally cost = more.add(faults[next]);
  const Tally replaced = cost + best_choice(faults, next + 1, more);
  return replaced.net() > kept.net() ? replaced : kept;
}

Tally best_possible(const Half& half, bool cure) {
  Tally tally;
  for (const Faults& faults : half.nodes) {
    if (faults.size() > 24) throw InputError("a node has too many faults to try every choice");
    tally = tally + best_choice(faults, 0, {&half, cure});
  }
  return tally;
}

/// Nobody knows how often a replacement cures, so both cases count alike. A tie goes to the shorter
/// probation.
ProbationPolicy tuned(const Half& half) {
  ProbationPolicy best;
  double most = -HUGE_VAL;
  for (const double days : {0.25, 0.5, 1.0, 2.0, 3.0, 7.0, 14.0, 30.0, 60.0}) {
    std::string line = fmt("  {:>5} days:", days);
    for (const double growth : {1, 2, 4}) {
      const ProbationPolicy policy{days, growth, std::max(days, ProbationPolicy().longest_days)};
      const double net = (replay(half, policy, true).net() + replay(half, policy, false).net()) / 2;
      line += fmt(" {:>6.1f}", net);
      if (net > most) best = policy;
      most = std::max(most, net);
    }
    std::puts(line.c_str());
  }
  return best;
}

void print_row(const std::string& name, const Tally& tally, const Half& half) {
  const double spent = tally.replacements * replacement_days;
  std::puts(fmt("  {:<28} {:>6.1f} faults avoided ({:>2.0f}%), {:>3} replacements, {:>3} node-days "
                "({:.2f}%), net {:.0f}",
                name, tally.avoided, 100 * tally.avoided / half.faults, tally.replacements, spent,
                100 * spent / (servers * (half.ended - half.began)), tally.net())
                .c_str());
}

void report(const std::string& path) {
  const std::map<std::string, Faults> trace = read_trace(path);
  double end = 0;
  for (const auto& [name, faults] : trace) {
    for (const Fault& fault : faults)
      end = std::max({end, fault.began + 1e-6, std::isinf(fault.ended) ? 0 : fault.ended});
  }
  const Half first(trace, 0, end / 2);
  const Half second(trace, end / 2, end);
  std::puts(
      fmt("First half, {} faults. Net node-days saved, for a growth of 1, 2 and 4:", first.faults).c_str());
  const ProbationPolicy best = tuned(first);
  for (const bool cure : {true, false}) {
    std::puts(fmt("Second half, {} faults, if a replacement cures {}:", second.faults,
                  cure ? "its part" : "nothing")
                  .c_str());
    print_row("no policy", {}, second);
    print_row("muster's defaults", replay(second, ProbationPolicy(), cure), second);
    print_row(fmt("tuned: {} days, growth {}", best.days, best.growth), replay(second, best, cure), second);
    print_row("replace at every fault", replay(second, std::nullopt, cure), second);
    print_row("best possible", best_possible(second, cure), second);
  }
}

}  // namespace
}  // namespace muster::health

int main(int count, char** words) try {
  if (count != 2) throw muster::InputError("usage: bench-probation TRACE");
  muster::health::report(words[1]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
