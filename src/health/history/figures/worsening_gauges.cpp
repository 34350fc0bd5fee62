// A speed or a temperature is getting worse if its latest points are worse than its earliest by more than
// its scatter explains. Medians are compared, so that no single odd result decides.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "health/history/figures/worsening.hpp"
#include "util/clock.hpp"
#include "util/format.hpp"
#include "util/statistics.hpp"

namespace muster::health::figures {
namespace {

constexpr size_t fewest_points = 4;
/// A series shorter than this says little of its own scatter, or of where it began and ended.
constexpr size_t long_series = 9;
/// A fleet has some 100,000 series, so chance must almost never reach this many standard errors.
constexpr double standard_errors = 5;
/// Temperatures that no test controls are judged day by day, once there are this many days.
constexpr int64_t days_for_daily_points = 5;

bool is_passive(const Kind& kind) {
  return kind.nature == Nature::idle_temperature || kind.nature == Nature::job_temperature;
}

/// Higher is worse, and one is the least worsening that is reported.
double badness(const Kind& kind, double value) {
  return (kind.nature == Nature::speed ? -std::log(std::max(value, 1e-3)) : value) / kind.least;
}

/// Oldest first, in the figure's own unit, or beside the node's comparable parts.
struct Course {
  Series values;
  /// Its points are readings of a passive temperature within a few days, so one job may have set several.
  bool must_be_steady = false;
};

/// A day counts as its lowest idle temperature, since a GPU stays warm for a while after its work.
double figure_of_day(const Kind& kind, Series& values) {
  std::ranges::sort(values);
  return kind.nature == Nature::idle_temperature ? values.front() : values[(values.size() - 1) / 2];
}

Course course_of(const Track& track, bool relative) {
  const Kind& kind = *track.kind;
  Course course;
  Series daily;
  Series today;
  int64_t day = 0;
  course.values.reserve(track.samples.size());
  if (is_passive(kind)) daily.reserve(track.samples.size());
  for (const Sample& sample : track.samples) {
    if (relative && sample.context == 0) continue;
    double value = sample.value();
    if (relative) value = kind.nature == Nature::speed ? value / sample.others() : value - sample.others();
    course.values.push_back(value);
    if (!is_passive(kind)) continue;
    if (std::exchange(day, sample.day()) != sample.day() && !today.empty()) {
      daily.push_back(figure_of_day(kind, today));
      today.clear();
    }
    today.push_back(value);
  }
  if (today.empty()) return course;
  daily.push_back(figure_of_day(kind, today));
  if (std::ssize(daily) >= days_for_daily_points) return {.values = std::move(daily)};
  course.must_be_steady = true;
  return course;
}

/// How many points stand for the beginning, and how many for the present.
size_t early_points(const Series& values) { return std::clamp<size_t>(values.size() / 3, 2, 14); }
size_t late_points(const Series& values) { return std::clamp<size_t>(values.size() / 3, 2, 7); }

double early_level(const Series& values) {
  const auto early = std::span(values).first(early_points(values));
  return median({early.begin(), early.end()});
}

double late_level(const Series& values) {
  const auto late = std::span(values).last(late_points(values));
  return median({late.begin(), late.end()});
}

double change_of(const Kind& kind, const Series& values) {
  if (values.size() < fewest_points) return 0;
  return badness(kind, late_level(values)) - badness(kind, early_level(values));
}

Series steps_of(const Kind& kind, const Series& values) {
  Series steps;
  steps.reserve(values.size());
  for (const double value : values) steps.push_back(badness(kind, value));
  for (size_t at = 1; at < steps.size(); ++at) steps[at - 1] = steps[at] - steps[at - 1];
  if (!steps.empty()) steps.pop_back();
  return steps;
}

/// The standard deviation of one point, from how far its steps are from the usual one. Neither a slope nor a
/// jump changes that much.
double scatter_of(Series steps) {
  // The median deviation of a normal variable is 0.6745 of its standard one, and a step has twice a point's
  // variance.
  constexpr double to_standard = 1 / (0.6745 * std::numbers::sqrt2);
  const double usual = median(steps);
  for (double& step : steps) step = std::abs(step - usual);
  return to_standard * median(std::move(steps));
}

/// A short series says little of its own scatter, so it borrows from the node's comparable parts. Of two, one
/// may be the part that is getting worse, so their steps are not mixed.
double scatter_among(const LikeTracks& tracks, bool relative) {
  constexpr size_t enough_steps = 100;
  Series steps;
  Series scatters;
  for (const Track& track : tracks) {
    const Series own = steps_of(*track.kind, course_of(track, relative).values);
    steps.insert(steps.end(), own.begin(), own.end());
    if (tracks.size() <= 2) scatters.push_back(scatter_of(own));
    if (steps.size() >= enough_steps) break;
  }
  return scatters.empty() ? scatter_of(std::move(steps)) : median(scatters);
}

/// Tests the changes of a node's comparable parts, either as they are or beside one another.
class ChangeTest {
 public:
  ChangeTest(const LikeTracks& tracks, bool relative) : tracks_(tracks), relative_(relative) {}

  /// The change, if it is at least the least one and no accident; else zero.
  double proved_change(const Kind& kind, const Course& course) {
    const Series& values = course.values;
    const double change = change_of(kind, values);
    if (change < 1) return 0;
    // Without the best of the first two points and the worst of the last two, much of the change remains.
    const auto bad = [&](size_t at) { return badness(kind, values[at]); };
    const double start =
        early_points(values) == 2 ? std::max(bad(0), bad(1)) : badness(kind, early_level(values));
    const double remaining = std::min(bad(values.size() - 2), bad(values.size() - 1)) - start;
    if (remaining < change / 4) return 0;
    const Series steps = steps_of(kind, values);
    const auto is_uneven = [&](double step) { return step < 0 || step > change * 0.75; };
    if (course.must_be_steady && std::ranges::any_of(steps, is_uneven)) return 0;

    if (shared_scatter_ < 0) shared_scatter_ = scatter_among(tracks_, relative_);
    const double scatter = std::max(shared_scatter_, values.size() >= long_series ? scatter_of(steps) : 0);
    if (late_points(values) == 2 && remaining < 3 * scatter) return 0;
    // The median of three or more points varies a quarter more than their mean.
    const auto variance = [](size_t points) { return (points > 2 ? 1.5 : 1) / static_cast<double>(points); };
    const double error = scatter * std::sqrt(variance(early_points(values)) + variance(late_points(values)));
    return change >= standard_errors * error ? change : 0;
  }

 private:
  const LikeTracks& tracks_;
  bool relative_;
  /// Negative until it is needed.
  double shared_scatter_ = -1;
};

std::string gauge_phrase(const Track& track) {
  const Series values = course_of(track, false).values;
  const bool is_long = values.size() >= long_series;
  return fmt("{} from {} to {} {} in {}", track.kind->nature == Nature::speed ? "fell" : "rose",
             figure(is_long ? early_level(values) : values.front()),
             figure(is_long ? late_level(values) : values.back()), track.kind->unit,
             duration_text(Seconds(track.samples.back().time() - track.samples.front().time())));
}

}  // namespace

std::vector<Worsening> worsening_gauges(const LikeTracks& tracks) {
  std::vector<Worsening> found;
  ChangeTest beside_others(tracks, true);
  ChangeTest by_itself(tracks, false);
  Worsening together{.needs_other_nodes = true};
  Series changes;
  for (const Track& track : tracks) {
    const bool under_jobs = track.kind->nature == Nature::job_temperature;
    // A part that stayed as it was is not to blame if the others got better.
    const Course course = course_of(track, false);
    if (change_of(*track.kind, course.values) < 0.5) continue;
    if (const double own = beside_others.proved_change(*track.kind, course_of(track, true)); own > 0) {
      const char* beside = under_jobs ? ", more than the node's other GPUs" : "";
      found.push_back({{&track}, own, gauge_phrase(track) + beside});
    } else if (const double shared = under_jobs ? 0 : by_itself.proved_change(*track.kind, course);
               shared > 0) {
      together.tracks.push_back(&track);
      changes.push_back(shared);
    }
  }
  if (together.tracks.size() * 2 < tracks.size() || together.tracks.empty()) return found;
  together.severity = median(changes);
  together.phrase = gauge_phrase(*together.tracks.front());
  if (together.tracks.size() > 1)
    together.phrase += ", all alike, which points to the node and not to one part";
  // One of two is no sign of a shared cause.
  if (together.tracks.size() > 1 || tracks.size() == 1) found.push_back(std::move(together));
  return found;
}

std::optional<double> usual_change(const LikeTracks& tracks) {
  Series changes;
  for (const Track& track : tracks) {
    const Series values = course_of(track, false).values;
    if (values.size() >= fewest_points) changes.push_back(change_of(*track.kind, values));
  }
  if (changes.empty()) return std::nullopt;
  std::ranges::sort(changes);
  return changes[(changes.size() - 1) / 2];
}

}  // namespace muster::health::figures
