// Names what the samples leave to blame, from the largest part to the smallest.

#include <algorithm>
#include <map>

#include "health/rules/fabric/bottleneck.hpp"
#include "health/rules/fabric/good_nodes.hpp"
#include "health/rules/fabric/tally.hpp"
#include "health/rules/limits.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/statistics.hpp"

namespace muster::health {
namespace {

const char* likely_common_cause(bool cpu_bound, bool crowded, size_t nodes) {
  if (cpu_bound) return "the CPUs can send no more, so the network's own speed is not known";
  if (crowded) return "one pair alone is fast, so pairs share links; give --topology";
  if (nodes == 2) return "with two nodes it cannot be told which is at fault";
  return "it is slow everywhere, so look for a common cause";
}

class Diagnostician {
 public:
  explicit Diagnostician(const Tally& tally)
      : tally_(tally),
        layout_(tally.layout),
        bottleneck_(find_bottleneck(tally)),
        result_{.of_members = std::vector<std::vector<Finding>>(layout_.members.size()),
                .good = std::vector<bool>(layout_.members.size())},
        under_(layout_.hubs.size()),
        blamed_hubs_(layout_.hubs.size()),
        blamed_lanes_(layout_.lanes) {
    for (size_t member = 0; member < layout_.members.size(); ++member) {
      if (tally.samples_of[member].empty()) continue;
      tested_.push_back(member);
      for (size_t lane = 0; lane < layout_.lanes; ++lane) {
        if (const int hub = tally.hub_of(member, lane); hub != Layout::nowhere)
          under_[hub].emplace_back(member, lane);
      }
    }
  }

  FabricDiagnosis carry_out() {
    for (const Sample& sample : tally_.samples)
      result_.slow.push_back(sample.pair.purpose != Purpose::loaded && tally_.is_slow(sample));
    if (tested_.empty()) return result_;
    if (tally_.usual == 0) {
      share("fabric.speed", Status::unknown, "no-traffic", "",
            "no pair exchanged anything: " + tally_.samples[0].failure);
      for (const size_t member : tested_)
        note(member, Status::unknown, "no-traffic", Action::retest, "", "no pair worked");
      return result_;
    }
    judge_rails();
    judge_hubs();
    judge_uplinks();
    for (const size_t member : tested_) judge_member(member);
    judge_bottleneck();
    judge_paths();
    judge_fleet();
    return result_;
  }

 private:
  using Ends = std::vector<std::pair<size_t, size_t>>;

  const std::string& name(size_t member) const { return layout_.members[member].name; }

  void share(Symbol check, Status status, Symbol cause, const std::string& part, std::string message) {
    const Action action = status == Status::unknown ? Action::retest : Action::none;
    result_.shared.push_back({check, status, cause, action, part, part, std::move(message), {}});
  }

  void note(size_t member, Status status, Symbol cause, Action action, const std::string& port,
            std::string message) {
    result_.of_members[member].push_back(
        {"fabric.node", status, cause, action, port, port, std::move(message), {}});
  }

  std::string names_of(const Ends& ends) const {
    Strings names;
    for (const auto& [member, lane] : ends) names.push_back(name(member));
    return printable(fold_names(names), 200);
  }

  /// The median of what these carried, other than under load.
  double rate_of(const Ends& ends) const {
    Series rates;
    for (const auto& [member, lane] : ends) {
      for (const size_t i : tally_.samples_of[member]) {
        if (tally_.samples[i].pair.purpose != Purpose::loaded) rates.push_back(tally_.samples[i].rates[lane]);
      }
    }
    return median(rates);
  }

  std::string shortfall(double rate) const {
    if (rate == 0) return "nothing got through intact";
    return fmt("{} GB/s, {:.0f}% below the usual {}", figure(rate), 100 * (1 - (rate / tally_.usual)),
               figure(tally_.usual));
  }

  Status gravity(double rate) const {
    return rate <= tally_.usual * (1 - port_failure) ? Status::fail : Status::warn;
  }

  void judge_rails() {
    for (size_t lane = 0; lane < layout_.lanes; ++lane) {
      if (tally_.cleared_in_lane[lane] > 0) continue;
      blamed_lanes_[lane] = true;
      Ends ends;
      for (const size_t member : tested_) ends.emplace_back(member, lane);
      const std::string& port = layout_.members[tested_[0]].ports[lane];
      share("fabric.rail", gravity(rate_of(ends)), tested_.size() > 2 ? "slow" : "ambiguous", port,
            tested_.size() > 2
                ? fmt("this rail is slow on all {} nodes, and the others are not: {}", tested_.size(),
                      shortfall(rate_of(ends)))
                : fmt("{}; with two nodes it cannot be told whether the port of {} or of {} is at fault",
                      shortfall(rate_of(ends)), name(tested_[0]), name(tested_[1])));
    }
  }

  void judge_hubs() {
    for (size_t number = 0; number < under_.size(); ++number) {
      const Ends& ends = under_[number];
      const auto explained = [&](const auto& end) { return blamed_lanes_[end.second]; };
      if (tally_.hubs[number].cleared_ends > 0 || std::ranges::all_of(ends, explained)) continue;
      blamed_hubs_[number] = true;
      const bool several = ends.back().first != ends[0].first;
      const bool enough = std::ranges::count(ends, ends[0].second, &Ends::value_type::second) > 2;
      const std::string seen = fmt("({}): {}", names_of(ends), shortfall(rate_of(ends)));
      const char* hub = layout_.nvlink ? "domain" : "leaf";
      share(layout_.nvlink ? "fabric.domain" : "fabric.leaf", gravity(rate_of(ends)),
            enough ? "slow" : "ambiguous", layout_.hubs[number],
            enough ? fmt("every node of this {} is slow with every partner {}", hub, seen)
                   : fmt("it cannot be told whether this {} or {} is at fault {}", hub,
                         several ? "each of the two nodes tested on it" : "the one node tested on it", seen));
    }
  }

  void judge_uplinks() {
    Strings undecided;
    for (size_t number = 0; number < under_.size(); ++number) {
      const Tally::SwitchTally& hub = tally_.hubs[number];
      if (blamed_hubs_[number]) continue;
      if (tally_.has_weak_uplinks(hub)) {
        Series shares;
        for (const auto& [kept, other] : hub.loads) shares.push_back(kept);
        const double loss = 1 - (median(shares) / tally_.usual_load);
        blamed_hubs_[number] = true;
        share("fabric.uplinks", loss >= uplink_failure ? Status::fail : Status::warn, "slow",
              layout_.hubs[number],
              fmt("its nodes ({}) are fast with each other, but to other leaves each gets {} GB/s, {:.0f}% "
                  "below "
                  "what other leaves get under that load ({}); {} loads",
                  names_of(under_[number]), figure(median(shares) * tally_.usual), 100 * loss,
                  figure(tally_.usual_load * tally_.usual), hub.loads.size()));
      } else if (hub.slow_alone >= 2 && hub.fast_flows == 0) {
        cut_off_.push_back(number);
      } else if (!hub.uplinks_cleared && !hub.loads.empty()) {
        undecided.push_back(layout_.hubs[number]);
      }
    }
    if (!undecided.empty()) {
      share("fabric.uplinks", Status::unknown, "ambiguous", join_some(undecided, 4),
            "slow under load, but no leaf with sound uplinks was there to tell whose are at fault");
    }
    if (cut_off_.empty()) return;
    Strings names;
    Series rates;
    for (const size_t hub : cut_off_) names.push_back(layout_.hubs[hub]);
    for (const Sample& sample : tally_.samples) {
      if (sample.pair.purpose == Purpose::alone && crosses_a_cut(sample))
        rates.push_back(std::ranges::min(sample.rates));
    }
    share("fabric.uplinks", gravity(median(rates)), names.size() > 1 ? "between" : "slow",
          join_some(names, 4),
          fmt("nodes are fast under their own leaf, but between leaves even one pair alone is slow: {}{}",
              shortfall(median(rates)),
              names.size() > 1 ? "; it cannot be told whose uplinks, or which spine, is at fault" : ""));
  }

  bool is_cut_off(int hub) const { return std::ranges::binary_search(cut_off_, static_cast<size_t>(hub)); }

  template <typename Test>
  bool any_slow_lane(const Sample& sample, const Test& test) const {
    for (size_t lane = 0; lane < layout_.lanes; ++lane) {
      if (tally_.is_slow(sample, lane) && (test(sample.pair.a, lane) || test(sample.pair.b, lane)))
        return true;
    }
    return false;
  }

  bool crosses_a_cut(const Sample& sample) const {
    return any_slow_lane(sample,
                         [&](size_t member, size_t lane) { return is_cut_off(tally_.hub_of(member, lane)); });
  }

  bool is_behind_a_fault(size_t member, size_t lane) const {
    const int hub = tally_.hub_of(member, lane);
    return blamed_lanes_[lane] || (hub != Layout::nowhere && blamed_hubs_[hub]);
  }

  /// Never fast; or in a matrix of all pairs, slow with most, unless a bottleneck accounts for that.
  bool is_guilty(size_t member, size_t lane) const {
    const Tally::End& end = tally_.end(member, lane);
    if (bottleneck_.holds(member)) return false;
    if (end.lags && !is_behind_a_fault(member, lane)) return true;
    return end.cleared() ? end.against_near >= 3 && end.against_near > 2 * end.fast
                         : end.against >= 2 && end.against_near > 0;
  }

  void accuse(size_t member, const Ends& ends, const std::string& port) {
    const size_t lane = ends[0].second;
    Strings partners;
    std::string failure;
    for (const size_t i : tally_.samples_of[member]) {
      const Sample& sample = tally_.samples[i];
      const size_t partner = sample.pair.a == member ? sample.pair.b : sample.pair.a;
      const bool slow = tally_.is_slow(sample, lane) || tally_.end(member, lane).lags;
      if (!slow || !tally_.end(partner, lane).cleared()) continue;
      if (!contains(partners, name(partner))) partners.push_back(name(partner));
      if (sample.rates[lane] == 0) failure = sample.failure;
    }
    const double rate = rate_of(ends);
    const Status status = gravity(rate);
    const Action repair = port.empty() ? Action::drain : Action::reseat;
    note(member, status, rate == 0 ? "dead" : "slow", status == Status::warn ? Action::watch : repair, port,
         fmt("{}, with {}, which {} fast with others{}", shortfall(rate), join_some(partners, 3),
             partners.size() == 1 ? "is" : "are", failure.empty() ? "" : ": " + failure));
  }

  void judge_member(size_t member) {
    Ends all;
    Ends guilty;
    bool behind = false;
    bool doubted = false;
    for (size_t lane = 0; lane < layout_.lanes; ++lane) {
      all.emplace_back(member, lane);
      if (is_guilty(member, lane)) guilty.emplace_back(member, lane);
      behind = behind || is_behind_a_fault(member, lane);
      doubted = doubted || !tally_.end(member, lane).cleared();
    }
    if (guilty.size() == layout_.lanes) return accuse(member, guilty, "");
    for (const auto& end : guilty) accuse(member, {end}, layout_.members[member].ports[end.second]);
    if (!guilty.empty()) return;
    if (behind) {
      note(member, doubted ? Status::unknown : Status::warn, "behind-a-fault", Action::none, "",
           doubted ? "its own ports cannot be judged until the fault above is fixed"
                   : "fast under its own leaf, whose uplinks are slow");
    } else if (doubted) {
      note(member, Status::unknown, "suspect", Action::retest, "",
           "it was not fast with any partner, but too few of them are known to be good to blame it");
    } else {
      result_.good[member] = !layout_.members[member].absent;
      note(member, Status::pass, {}, Action::none, "",
           fmt("as fast as is usual here ({} GB/s)", figure(tally_.usual)));
    }
  }

  /// One finding for all the pairs between the groups. Only the largest group's nodes stay good together.
  void judge_bottleneck() {
    if (bottleneck_.groups.empty()) return;
    Strings names;
    for (const std::vector<size_t>& group : bottleneck_.groups) {
      Ends ends;
      for (const size_t member : group) {
        ends.emplace_back(member, 0);
        if (!names.empty()) result_.good[member] = false;
      }
      names.push_back(names_of(ends));
    }
    Series slow_rates;
    size_t between = 0;
    for (const Sample& sample : tally_.samples) {
      if (sample.pair.purpose == Purpose::loaded || !bottleneck_.separates(sample.pair)) continue;
      ++between;
      if (tally_.is_slow(sample)) slow_rates.push_back(std::ranges::min(sample.rates));
    }
    const std::string groups =
        names.size() == 2 ? join(names, " and ") : fmt("{} groups ({})", names.size(), join_some(names, 8));
    share("fabric.uplinks", gravity(median(slow_rates)), "between", "",
          fmt("a bottleneck between {}: pairs within a group are fast, but {} of the {} between groups are "
              "slow: {}; "
              "look at the switches and links that join them",
              groups, slow_rates.size(), between, shortfall(median(slow_rates))));
  }

  /// What is left: pairs that are slow together although each is fast with others.
  void judge_paths() {
    std::map<std::pair<size_t, size_t>, std::vector<const Sample*>> together;
    for (const Sample& sample : tally_.samples) {
      const bool dead = std::ranges::min(sample.rates) == 0;
      const bool explained = crosses_a_cut(sample) || bottleneck_.separates(sample.pair) ||
                             any_slow_lane(sample, [&](size_t member, size_t lane) {
                               return is_guilty(member, lane) || is_behind_a_fault(member, lane);
                             });
      if ((sample.pair.purpose != Purpose::loaded || dead) && tally_.is_unexplained(sample) && !explained)
        together[std::minmax(sample.pair.a, sample.pair.b)].push_back(&sample);
    }
    std::vector<std::pair<size_t, size_t>> bad;
    for (const auto& [pair, slow] : together) {
      const auto [a, b] = pair;
      const bool recovered = std::ranges::any_of(tally_.samples_of[a], [&, other = b](size_t i) {
        const Sample& sample = tally_.samples[i];
        return (sample.pair.a == other || sample.pair.b == other) && !tally_.is_unexplained(sample);
      });
      const double rate = std::ranges::min(slow.back()->rates);
      const std::string both = fmt("{}+{}", name(a), name(b));
      const std::string why = rate == 0 ? slow.back()->failure : shortfall(rate);
      if (recovered && rate == 0)
        share("fabric.path", Status::warn, "failed-once", both, why + "; it worked another time");
      if (recovered) continue;
      share("fabric.path", gravity(rate), rate == 0 ? "dead" : "slow", both,
            why + "; both are fast with others, so the path between them is at fault");
      bad.push_back(pair);
    }
    avoid_paths(bad, result_.good);
    keep_one_side(tally_, cut_off_, result_.good);
  }

  void judge_fleet() {
    const bool cpu_bound =
        2 * static_cast<size_t>(std::ranges::count(tally_.samples, true, &Sample::cpu_bound)) >
        tally_.samples.size();
    const bool placed = std::ranges::count(tally_.placed, true) > 0;
    const std::string usual =
        fmt("a pair gets {} GB/s{}", figure(tally_.usual), layout_.lanes > 1 ? " on each port" : "");
    if (!layout_.floor || tally_.usual >= *layout_.floor) {
      share("fabric.speed", Status::pass, layout_.floor ? "compared" : "not-compared", "",
            fmt("{}{}; {}", usual,
                cpu_bound ? ", which is all that the CPUs can send, so lesser faults would not show" : "",
                layout_.floor
                    ? fmt("the floor is {} ({})", figure(*layout_.floor), layout_.floor_source)
                    : "nothing says what it should get, so pairs were only compared with each other"));
      return;
    }
    const bool fast_alone = std::ranges::any_of(tally_.samples, [&](const Sample& sample) {
      return sample.pair.purpose == Purpose::alone && median(sample.rates) >= *layout_.floor;
    });
    const bool crowded = fast_alone && !placed;
    const std::string why = likely_common_cause(cpu_bound, crowded, tested_.size());
    share(
        "fabric.speed", cpu_bound || crowded ? Status::unknown : Status::fail, "slow", "",
        fmt("{}, below the floor of {} ({}); {}", usual, figure(*layout_.floor), layout_.floor_source, why));
    for (const size_t member : tested_) {
      result_.good[member] = false;
      if (result_.of_members[member][0].status != Status::pass) continue;
      result_.of_members[member].clear();
      note(member, Status::unknown, "behind-a-fault", Action::none, "", "as slow as the rest");
    }
  }

  const Tally& tally_;
  const Layout& layout_;
  Bottleneck bottleneck_;
  FabricDiagnosis result_;
  std::vector<size_t> tested_;
  std::vector<Ends> under_;
  std::vector<bool> blamed_hubs_;
  std::vector<bool> blamed_lanes_;
  /// In order: the leaves from which not even one pair alone gets out at full speed.
  std::vector<size_t> cut_off_;
};

}  // namespace

FabricDiagnosis diagnose(const Layout& layout, const std::vector<Sample>& samples) {
  const Tally tally(layout, samples);
  return Diagnostician(tally).carry_out();
}

}  // namespace muster::health
