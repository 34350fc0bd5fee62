#include "health/check/check.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "cluster/fleet.hpp"
#include "health/check/hang_record.hpp"
#include "health/check/journal_intake.hpp"
#include "health/check/stress_guard.hpp"
#include "health/rules/checks.hpp"
#include "health/rules/gpu/board.hpp"
#include "health/rules/judge.hpp"
#include "health/rules/network/affinity.hpp"
#include "health/rules/network/fabric_ports.hpp"
#include "health/rules/speed.hpp"
#include "util/clock.hpp"
#include "util/files.hpp"
#include "util/interrupt.hpp"

namespace muster::health {
namespace {

/// GPUDirect is left out, since it loads only the GPUs that have an adapter to test.
bool wants_stress(const InspectOptions& options) {
  const Selection& selection = options.request.selection;
  return !contains(selection.skip, check_id::gpu_stress) &&
         std::ranges::any_of(all_checks(), [&](const Check& check) {
           return check.has(CheckTrait::stresses_gpus) && check.level <= options.level &&
                  selection.wants(check.name) && check.name != check_id::ib_gpudirect;
         });
}

bool wants_loopback(const InspectOptions& options) {
  return (options.level == Level::standard || options.level == Level::deep) &&
         options.request.selection.wants(check_id::ib_loopback);
}

bool wants_gpudirect(const InspectOptions& options) {
  const Selection& selection = options.request.selection;
  return (options.level == Level::standard || options.level == Level::deep) &&
         selection.wants(check_id::ib_gpudirect) && !contains(selection.skip, check_id::gpu_stress);
}

bool has_slow_sources(const Observations& observed, const Selection& selection) {
  const auto is_wanted = [&](CheckId check) { return selection.wants(check); };
  const bool wants_chassis = std::ranges::any_of(
      std::array{check_id::host_fans, check_id::host_power, check_id::host_inlet}, is_wanted);
  return (wants_chassis && observed.host().flag(metric::bmc_present)) ||
         (is_wanted(check_id::nvlink_switches) && observed.host().flag(metric::nvswitches));
}

/// The loopback spares a node whose GPUs are in use, so they are read even where they are not judged.
CheckRequest survey_for(const InspectOptions& options) {
  CheckRequest request = options.request;
  request.survey = true;
  if ((wants_loopback(options) && !request.force) || wants_gpudirect(options)) {
    std::erase(request.selection.skip, "gpu");
    if (!request.selection.touches("gpu")) request.selection.only.emplace_back(check_id::gpu_driver);
  }
  return request;
}

bool are_linked(const Observations& observed, const std::vector<GpuChoice>& gpus) {
  const auto is_linked = [&](const GpuChoice& choice) {
    return has_direct_links(*observed.find(PartKind::gpu, choice.key));
  };
  return std::ranges::all_of(gpus, is_linked) && gpus.size() == observed.all(PartKind::gpu).size();
}

}  // namespace

void add_named(const Profile& profile, const Observations& observed, CheckRequest& request) {
  if (request.selection.wants(check_id::host_modules)) request.modules = profile.modules;
  if (request.selection.wants(check_id::host_services)) request.services = profile.services;
  if (request.selection.wants(check_id::host_nhc)) request.nhc_lines = profile.nhc_lines;
  for (const ExpectedMount& expected : profile.mounts) {
    const Part* mount = observed.find(PartKind::mount, expected.path);
    const bool silent =
        std::ranges::any_of(observed.gaps, [&](const Gap& gap) { return gap.component == expected.path; });
    if (mount == nullptr || silent || mount->text(metric::mount_type) == "autofs") continue;
    request.named_mounts.push_back(expected.path);
    if (expected.writable && !mount->flag(metric::mount_read_only))
      request.writable_mounts.push_back(expected.path);
  }
}

namespace {

class Inspection final : public cluster::Conversation {
 public:
  Inspection(Run& run, cluster::Fleet& fleet, const cluster::Transport& transport,
             const InspectOptions& options, Progress& progress)
      : run_(run),
        transport_(transport),
        options_(options),
        progress_(progress),
        guard_(transport.holds_nodes() || options.request.force, options.scheduler),
        journals_(options, transport.backend()),
        fleet_(fleet),
        states_(run.nodes.size()) {}

  void carry_out(bool hold) {
    if (hold) {
      fleet_.hold(*this, run_.nodes);
    } else {
      fleet_.run(*this);
    }
    progress_.finish();
    for (size_t node = 0; node < states_.size(); ++node) {
      if (states_[node].step == CheckStage::survey && interrupted()) {
        run_.nodes[node].observed.add_gap(check_id::host_reach, GapReason::interrupted,
                                          "interrupted before it was fully checked");
      }
    }
    judge();
  }

  void idle(size_t node) override {
    Progression& state = states_[node];
    if (state.step == CheckStage::start) {
      state.step = CheckStage::survey;
      CheckRequest request = survey_for(options_);
      request.journal_step = journals_.first_step();
      fleet_.ask(node, request);
    } else if (state.step == CheckStage::survey) {
      state.step = CheckStage::tests;
      follow_up(node);
    } else if (state.step == CheckStage::retest || (state.gpus.empty() && !state.loops_back) ||
               options_.level == Level::burn) {
      fleet_.release(node);
    }
  }

  /// Now that every GPU's peers are known, those that look slow are measured again before they are judged.
  void settled() override {
    judge();
    for (size_t node = 0; node < states_.size(); ++node) {
      if (!fleet_.is_held(node) || states_[node].step == CheckStage::retest) continue;
      const CheckRequest request = retest_of(node);
      if (!request.asks_anything()) continue;
      states_[node].step = CheckStage::retest;
      fleet_.ask(node, request);
    }
  }

  void progress(size_t node, const Observations& live) override {
    progress_.sample(run_.nodes[node].name, live);
  }
  void tick() override { progress_.show(fleet_.finished(), states_.size()); }

 private:
  enum class CheckStage : uint8_t { start, survey, tests, retest };

  struct Progression {
    CheckStage step = CheckStage::start;
    std::vector<GpuChoice> gpus;
    bool loops_back = false;
  };

  void judge() {
    const bool is_first = options_.history != nullptr && !std::exchange(recalled_, true);
    if (is_first) {
      journals_.take(run_);
      options_.history->recall(run_);
      record_driver_hangs(*options_.history, run_);
    }
    judge_run(run_, options_.standards);
    if (!is_first || !journals_.take_after_fault(run_)) return;
    options_.history->recall(run_);
    judge_run(run_, options_.standards);
  }

  /// A fleet that starts or stops burning all at once is a step of megawatts for its power supply. Burns
  /// are equally long, so spacing their starts spaces their ends.
  Seconds wait_for_turn() {
    if (options_.level < Level::burn) return 0s;
    const Instant now = steady_now();
    const Instant start = std::max(next_burn_, now);
    next_burn_ = start + std::min<Seconds>(1s, longest_stagger / states_.size());
    return start - now;
  }

  void follow_up(size_t index) {
    Node& node = run_.nodes[index];
    transport_.rename(node);
    transport_.add_scheduler_gpus(index, node.observed);
    CheckRequest request = options_.request;
    const Profile profile = options_.standards.profile_of(node);
    add_named(profile, node.observed, request);
    request.slow_sources =
        options_.level != Level::quick && has_slow_sources(node.observed, request.selection);
    const Strings ports = choose_ports(node, profile);
    request.gpus = states_[index].gpus = choose_gpus_and_their_ports(node, profile, ports);
    request.site_checks.clear();
    request.journal_step = journals_.next_step(node);
    if (const Expected<> allowed = request.gpus.empty() ? Expected<>() : guard_.allows(node); !allowed) {
      node.observed.add_gap(check_id::gpu_stress, GapReason::busy, allowed.error());
      request.gpus = states_[index].gpus = {};
    }
    if (!request.gpus.empty()) {
      request.stress = options_.level;
      request.all_reduce = are_linked(node.observed, request.gpus);
      // Load provokes Xids and errors, and makes counters rise. A driver that hung is not asked again.
      request.survey = std::ranges::none_of(node.observed.gaps, [](const Gap& gap) {
        return gap.reason == GapReason::timeout && gap.check == check_id::gpu_driver;
      });
    } else if (options_.level == Level::burn && node.observed.all(PartKind::gpu).empty()) {
      node.observed.add_gap(check_id::gpu_burn, GapReason::failed, "there is no GPU to burn");
    }
    if (wants_loopback(options_)) request.loopback_ports = ports;
    states_[index].loops_back = !request.loopback_ports.empty();
    if (request.asks_anything()) {
      fleet_.ask(index, request, request.gpus.empty() ? 0s : wait_for_turn());
    } else {
      fleet_.release(index);
    }
  }

  std::vector<GpuChoice> choose_gpus_and_their_ports(Node& node, const Profile& profile,
                                                     const Strings& ports) const {
    auto owned = own_ports(node.observed, profile, wants_gpudirect(options_) ? ports : Strings());
    if (!wants_stress(options_) && owned.empty()) return {};
    std::vector<GpuChoice> gpus = choose_gpus(node.observed);
    for (GpuChoice& gpu : gpus) gpu.port = owned[gpu.key];
    if (!wants_stress(options_)) std::erase_if(gpus, [](const GpuChoice& gpu) { return gpu.port.empty(); });
    return gpus;
  }

  /// A job would both suffer from the test and make a sound adapter look slow.
  Strings choose_ports(Node& node, const Profile& profile) {
    if (!wants_loopback(options_) && !wants_gpudirect(options_)) return {};
    Strings ports;
    for (const Part* port : fabric_ports(node.observed)) {
      if (is_active(port)) ports.push_back(port->key);
    }
    if (ports.empty()) return {};
    Expected<> allowed = guard_.allows(node);
    for (const Part* gpu : node.observed.all(PartKind::gpu)) {
      if (!options_.request.force && is_in_use(*gpu)) allowed = as_error("not tested: its GPUs are in use");
    }
    if (allowed) return ports;
    if (wants_loopback(options_))
      node.observed.add_gap(check_id::ib_loopback, GapReason::denied, allowed.error());
    if (wants_gpudirect(options_) && !own_ports(node.observed, profile, ports).empty())
      node.observed.add_gap(check_id::ib_gpudirect, GapReason::denied, allowed.error());
    return {};
  }

  CheckRequest retest_of(size_t index) const {
    CheckRequest request = options_.request;
    request.burn_duration = 0s;
    request.injection = {};
    request.site_checks.clear();
    request.selection.only.clear();
    Strings suspects;
    for (const Finding& finding : run_.nodes[index].findings) {
      if (finding.cause.view() == slow_cause && finding.check.view() == check_id::ib_loopback)
        request.loopback_ports.push_back(finding.component);
      // A burn has averaged over its whole length already.
      if (finding.cause.view() != slow_cause || finding.check.view() == check_id::gpu_burn ||
          finding.check.view() == check_id::ib_loopback)
        continue;
      request.selection.only.push_back(finding.check.str());
      if (finding.check.view() == check_id::gpu_gemm_library)
        request.selection.only.emplace_back(check_id::gpu_gemm);
      suspects.push_back(finding.component);
    }
    // A link has two ends.
    request.all_reduce = contains(request.selection.only, check_id::nvlink_allreduce);
    const bool all = request.all_reduce || contains(request.selection.only, check_id::nvlink_bandwidth);
    for (const GpuChoice& gpu : states_[index].gpus) {
      if (all || contains(suspects, gpu.label) || (!gpu.port.empty() && contains(suspects, gpu.port)))
        request.gpus.push_back(gpu);
    }
    if (!request.gpus.empty()) request.stress = Level::standard;
    return request;
  }

  Run& run_;
  const cluster::Transport& transport_;
  const InspectOptions& options_;
  Progress& progress_;
  StressGuard guard_;
  JournalIntake journals_;
  cluster::Fleet& fleet_;
  std::vector<Progression> states_;
  bool recalled_ = false;
  Instant next_burn_;
};

}  // namespace

bool is_broken(const Part& gpu) {
  const std::string_view recovery = gpu.text(metric::gpu_recovery);
  return gpu.flag(metric::gpu_lost) || gpu.flag(metric::pci_silent) || recovery == "reset" ||
         recovery == "reboot";
}

bool is_in_use(const Part& gpu) {
  const double held =
      gpu.number(metric::gpu_memory_used).value_or(0) - gpu.number(metric::gpu_memory_idle).value_or(0);
  return held > idle_gpu_mebibytes || !gpu.text(metric::gpu_holders).empty();
}

void add_nodes_of(Run& run, const cluster::Transport& transport, bool strict) {
  run.via = transport.backend();
  run.of_live_nodes = true;
  run.strict = strict;
  for (const std::string& name : transport.names()) run.nodes.push_back({.name = name});
  if (!transport.omission().empty()) {
    run.findings.push_back({.check = check_id::host_reach,
                            .status = Status::skip,
                            .cause = name_of(GapReason::unavailable),
                            .message = transport.omission()});
  }
}

std::vector<GpuChoice> choose_gpus(Observations& observed) {
  std::vector<GpuChoice> chosen;
  for (const Part* gpu : observed.all(PartKind::gpu)) {
    if (is_broken(*gpu) || gpu->text(metric::gpu_model).empty()) continue;
    if (gpu->number(metric::gpu_partitions) > 1) {
      observed.add_gap(check_id::gpu_stress, GapReason::unavailable, "not stressed: it is partitioned",
                       gpu->name());
    } else if (gpu->flag(metric::mig_enabled)) {
      observed.add_gap(check_id::gpu_stress, GapReason::unavailable, "not stressed: MIG is on", gpu->name());
    } else {
      chosen.push_back({gpu->key, gpu->name(), "", std::string(gpu->text(metric::gpu_vendor)),
                        std::string(gpu->text(metric::gpu_model))});
    }
  }
  return chosen;
}

cluster::ResourceRequest resources_for(const InspectOptions& options) {
  CheckRequest longest = options.request;
  longest.stress = options.level;
  longest.slow_sources = options.level != Level::quick;
  const Seconds start_timeout = 3 * longest.timeout;
  // The survey, the tests, a second measurement, and waiting for the slowest node between them.
  return {wants_stress(options) || wants_loopback(options) || wants_gpudirect(options),
          (2 * longest.longest()) - longest.burn_duration + (2 * start_timeout) + longest_stagger + 1min,
          start_timeout};
}

namespace {

Run inspect_on(cluster::Fleet* held, cluster::Transport& transport, const InspectOptions& options,
               Progress& progress) {
  Run run = start_run(options.level == Level::burn ? "burn" : options.command);
  add_nodes_of(run, transport, options.strict);
  run.level = options.level;
  run.selection = options.request.selection;
  run.injected = options.request.injection.any();

  const Instant start = steady_now();
  InspectOptions rooted = options;
  rooted.request.root = transport.root_for(options.request.root);
  if (rooted.request.seed == 0) rooted.request.seed = std::max(1U, std::random_device{}());
  std::optional<cluster::Fleet> own;
  if (held == nullptr)
    own.emplace(transport, run.nodes, resources_for(options).start_timeout, options.request.timeout);
  Inspection(run, own ? *own : *held, transport, rooted, progress).carry_out(!own);
  run.seconds = time_since(start).count();
  return run;
}

}  // namespace

Run inspect(cluster::Transport& transport, const InspectOptions& options, Progress& progress) {
  return inspect_on(nullptr, transport, options, progress);
}

Run inspect_and_hold(cluster::Fleet& fleet, cluster::Transport& transport, const InspectOptions& options,
                     Progress& progress) {
  return inspect_on(&fleet, transport, options, progress);
}

}  // namespace muster::health
