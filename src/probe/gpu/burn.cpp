// The soak: full load with every result checked, sampled each second.

#include <future>

#include "model/gpu_units.hpp"
#include "model/metrics.hpp"
#include "probe/gpu/library_gemm.hpp"
#include "probe/gpu/tests.hpp"
#include "probe/gpu/unit_tester.hpp"
#include "util/format.hpp"
#include "util/interrupt.hpp"
#include "util/statistics.hpp"

namespace muster::probe {
namespace {

/// Where a GPU that declares no limit of its own is stopped: below the shutdown point of any that we know.
constexpr double fallback_limit = 90;
/// On random data the clock swings for the first five seconds.
constexpr size_t settling_samples = 5;

/// The tests of the units draw less power than the GEMM. With one after every so many stints, they take a
/// fiftieth of the time and come round every few seconds.
constexpr size_t stints_between_unit_tests = 8;

/// Takes the GPU through the tests of its units again and again, with new operands as the CPU has their
/// answers.
class Rotation {
 public:
  explicit Rotation(const GpuUnderTest& gpu)
      : tester_(gpu.device, gpu.request.injection), seed_(static_cast<uint32_t>(gpu.request.seed)) {
    tester_.load(gpu.unit_tables.get());
  }

  void after_stint() {
    if (++stints_ % stints_between_unit_tests != 0 || tester_.enqueue_next()) return;
    tester_.finish_round();
    if (next_.valid() && next_.wait_for(0s) == std::future_status::ready) tester_.load(next_.get());
    if (next_.valid()) return;
    seed_ = std::max(1U, kernels::scramble(seed_, 1));
    next_ = std::async(std::launch::async, make_unit_tables, seed_);
  }

  /// So that even a short burn tests every unit while it is hot.
  void finish(Part& part) {
    tester_.finish_round();
    tester_.report(part, "burn");
  }

 private:
  UnitTester tester_;
  uint32_t seed_;
  std::future<UnitTables> next_;
  size_t stints_ = 0;
};

class Burn {
 public:
  explicit Burn(const GpuUnderTest& gpu) : gpu_(gpu) {}

  void run() {
    if (!gpu_.vitals().temperature) {
      throw GpuError("its temperature cannot be read, so a burn could not stop itself", GapReason::failed);
    }
    if (burn_tests_units(gpu_.request.selection)) rotation_.emplace(gpu_);
    // A vote cannot catch a GPU that is wrong the same way every time, so known answers come first.
    const double seconds = gpu_.request.burn_duration.count();
    load(GemmData::whole, std::min(1.0, std::floor(seconds / 2)));
    const std::string method = load(GemmData::random, seconds);

    Part& part = gpu_.part();
    for (auto& [metric, series] : series_) part.add_series(*metric, series, method);
    part.add_text(metric::burn_stopped, stopped_);
    const Series& rates = series_[0].second;
    if (rates.size() > settling_samples && stopped_.empty() && !interrupted()) {
      part.add(metric::burn_bf16, median({rates.begin() + settling_samples, rates.end()}),
               fmt("{}/{}s/{}", method, seconds, rotation_ ? "units" : "alone"));
    }
    if (rotation_) rotation_->finish(part);
  }

 private:
  /// Runs until `until` seconds have been sampled, and gives the method.
  std::string load(GemmData data, double until) {
    // In a burn the injected error goes to the random data, and so to the vote.
    CheckedGemm own(gpu_.device, data, data == GemmData::random ? gpu_.sm_to_inject_in_gemm() : -1);
    const auto library = library_in_place_of(own, gpu_.device, gpu_.request.selection);
    // Only its own kernel can name an SM, so that runs once even where the library does the work.
    own.enqueue_stint();
    GemmLoad& gemm = library ? static_cast<GemmLoad&>(*library) : own;
    StintQueue queue(gpu_.device, gemm);
    Stint second;
    while (sampled() < until && stopped_.empty() && !interrupted()) {
      const Stint stint = queue.next();
      second += stint;
      elapsed_ += stint.elapsed;
      if (elapsed_ >= sampled() + 1) sample(std::exchange(second, {}));
      if (rotation_) rotation_->after_stint();
    }
    own.report(gpu_.part(), "burn");
    if (library) library->report(gpu_.part(), "burn");
    return gemm.method();
  }

  double sampled() const { return static_cast<double>(series_[0].second.size()); }

  void sample(const Stint& second) {
    const GpuVitals now = gpu_.vitals();
    const std::array<std::optional<double>, 6> values{std::round(second.teraflops() * 10) / 10,
                                                      now.temperature,
                                                      now.memory_temperature,
                                                      now.power,
                                                      now.clock,
                                                      now.reasons};
    Observations live;
    Part& part = live.part(PartKind::gpu, gpu_.key);
    part.label = gpu_.label;
    for (size_t i = 0; i < values.size(); ++i) {
      Series& series = series_[i].second;
      // A sensor that misses a second repeats its last value, so that the series stay aligned.
      if (values[i] || !series.empty()) series.push_back(values[i] ? *values[i] : series.back());
      part.add(*series_[i].first, values[i]);
    }
    gpu_.out.send(std::move(live), FrameType::progress);

    const double asked = gpu_.request.max_temperature;
    const double own = gpu_.temperature_limit.value_or(fallback_limit);
    const double limit = asked > 0 ? std::min(asked, own) : own;
    if (!now.temperature) {
      stopped_ = "its temperature could no longer be read";
    } else if (*now.temperature >= limit) {
      stopped_ = fmt("{:.0f} °C reached the limit of {:.0f} °C", *now.temperature, limit);
    } else if (gpu_.memory_temperature_limit && now.memory_temperature > gpu_.memory_temperature_limit) {
      stopped_ = fmt("its memory passed the limit of {:.0f} °C", *gpu_.memory_temperature_limit);
    }
  }

  const GpuUnderTest& gpu_;
  std::array<std::pair<const Metric*, Series>, 6> series_{{{&metric::burn_rate, {}},
                                                           {&metric::burn_temperature, {}},
                                                           {&metric::burn_memory_temperature, {}},
                                                           {&metric::burn_power, {}},
                                                           {&metric::burn_clock, {}},
                                                           {&metric::burn_reasons, {}}}};
  std::optional<Rotation> rotation_;
  double elapsed_ = 0;
  std::string stopped_;
};

}  // namespace

void burn(const GpuUnderTest& gpu) { Burn(gpu).run(); }

}  // namespace muster::probe
