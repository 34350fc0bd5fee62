#include "probe/gpu/unit_tester.hpp"

#include <algorithm>
#include <numeric>

#include "model/gpu_units.hpp"
#include "probe/gpu/kernels/unit_arithmetic.h"
#include "probe/gpu/tests.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

using namespace kernels;

constexpr uint64_t answer_table_bytes = places_in_a_table * sizeof(u32);
/// Two tiles of 16 bytes for each thread, and a barrier.
constexpr unsigned usual_shared_bytes = (2 * 16 * unit_threads) + 16;

unsigned sum_over_partitions(std::span<const u32, sm_partitions> counts) {
  return std::accumulate(counts.begin(), counts.end(), 0U);
}

std::string operands_text(const Operands& in, const UnitTest& test, u32 salt) {
  const OperandKind kind = test.operands;
  const bool wide = kind == OperandKind::fp64 || kind == OperandKind::finite_fp64;
  const auto hex = [&](u64 bits) { return fmt("{:#0{}x}", bits, wide ? 18 : 10); };
  Strings numbers;
  const u32 count = kind == OperandKind::finite_fp32 ? 5 : 4;
  for (u32 i = 0; i < count; ++i) numbers.push_back(hex(wide ? in.pair(i) : in.word[i]));
  if (test.shape != TestShape::stream) return join(numbers, ", ");
  Strings factors;
  for (u32 i = 0; i < (wide ? fp64_stream_factors : fp32_stream_factors); ++i)
    factors.push_back(hex(stream_factor(wide ? Fp64::format() : Fp32::format(), salt, i)));
  return fmt("{} and the factors {}", join(numbers, ", "), join(factors, ", "));
}

}  // namespace

UnitTester::UnitTester(Device& device, Injection injection, uint32_t most_rows)
    : device_(device),
      injection_(std::move(injection)),
      most_rows_(most_rows),
      blocks_(device.info().sms * unit_blocks_per_sm),
      operands_(device, operand_kinds * places_in_a_table * sizeof(Operands)),
      answers_(device, unit_tests().size() * answer_table_bytes),
      votes_(device, blocks_ * answer_table_bytes),
      // The tensor copy engine takes it for one of the GEMM's matrices.
      scratch_(device, std::max<uint64_t>(uint64_t{blocks_} * unit_scratch_bytes, gemm_elements * 2)),
      ledgers_(device, unit_tests().size() * sizeof(UnitLedger)) {
  for (size_t index = 0; index < unit_tests().size(); ++index) {
    if (device.has_kernel(unit_tests()[index].kernel)) available_.push_back(index);
  }
  const auto is_target = [&](size_t index) { return injects_into(unit_tests()[index]); };
  if (!injection_.unit.empty() && std::ranges::none_of(available_, is_target))
    throw GpuError(fmt("--inject names {}, which is not tested on this GPU", injection_.unit),
                   GapReason::failed);
  if (device.has_kernel("unit_tensor_copy")) scratch_map_ = device.tensor_map(scratch_.address());
  ledgers_.clear();
}

void UnitTester::load(UnitTables tables) {
  tables_ = std::move(tables);
  if (rounds_ == 0) first_seed_ = tables_.seed;
  device_.upload(operands_.address(), tables_.operands.data(), operands_.bytes());
  device_.upload(answers_.address(), tables_.answers.data(), answers_.bytes());
}

Launch UnitTester::launch_of(const UnitTest& test) const {
  Launch launch{test.kernel, blocks_,
                test.shape == TestShape::registers ? register_test_threads : unit_threads};
  if (test.shape == TestShape::warp || test.shape == TestShape::memory)
    launch.shared_bytes = usual_shared_bytes;
  if (test.shape == TestShape::shared_memory) launch.shared_bytes = device_.info().shared_bytes;
  return launch;
}

Address UnitTester::ledger_of(size_t index) const {
  return ledgers_.address() + (index * sizeof(UnitLedger));
}

bool UnitTester::injects_into(const UnitTest& test) const {
  return injection_.unit == test.unit || injection_.unit == "all";
}

void UnitTester::enqueue(size_t index, bool is_retry) {
  const UnitTest& test = unit_tests()[index];
  const Launch launch = launch_of(test);
  // A single injected error stands for a transient fault, which does not come back.
  const bool injecting = injects_into(test) && (injection_.one_in != 0 || (rounds_ == 0 && !is_retry));
  const UnitArgs arguments{.scratch_map = scratch_map_,
                           .operands = operands_.address() + (static_cast<size_t>(test.operands) *
                                                              places_in_a_table * sizeof(Operands)),
                           .answers = answers_.address() + (index * answer_table_bytes),
                           .scratch = scratch_.address(),
                           .ledger = ledger_of(index),
                           .rows = std::min(test.rows, most_rows_),
                           .rounds = test.rounds,
                           .seed = tables_.seed,
                           .shared_bytes = launch.shared_bytes,
                           .two = 2,
                           .inject_sm = injecting ? injection_.sm : -1,
                           .inject_one_in = static_cast<u32>(injection_.one_in)};
  if (test.answer == nullptr) {
    UnitArgs recording = arguments;
    recording.answers = votes_.address();
    recording.rounds = recording.recording = 1;
    device_.launch(launch, &recording);
    const ElectionArgs election{votes_.address(), arguments.answers, arguments.rows * unit_lanes, blocks_};
    device_.launch({"elect_answers", arguments.rows, unit_lanes}, &election);
  }
  device_.launch(launch, &arguments);
}

bool UnitTester::enqueue_next() {
  if (next_ == available_.size()) return false;
  enqueue(available_[next_++], false);
  return true;
}

void UnitTester::finish_round() {
  std::map<size_t, std::pair<Device::Mark, Device::Mark>> spans;
  while (next_ < available_.size()) {
    auto& [start, end] = spans[available_[next_]];
    start = device_.mark();
    enqueue_next();
    end = device_.mark();
  }
  std::vector<UnitLedger> ledgers(unit_tests().size());
  device_.download(ledgers.data(), ledgers_.address(), ledgers_.bytes());
  for (const size_t index : available_) {
    const UnitTest& test = unit_tests()[index];
    const double results = read_ledger(index, ledgers[index]);
    if (const auto span = spans.find(index); span != spans.end() && test.shape == TestShape::stream)
      rates_[test.unit] = results / device_.seconds_between(span->second.first, span->second.second) / 1e9;
  }
  ledgers_.clear();
  next_ = 0;
  ++rounds_;
}

double UnitTester::read_ledger(size_t index, const UnitLedger& ledger) {
  const UnitTest& test = unit_tests()[index];
  uint64_t warps = 0;
  unsigned partitions = 0;
  unsigned sms = 0;
  double results = 0;
  bool any_wrong = false;
  for (const SmRecord& record : ledger.sms) {
    warps += sum_over_partitions(record.warps);
    partitions += sm_partitions - static_cast<unsigned>(std::ranges::count(record.warps, 0));
    sms += record.results != 0 ? 1 : 0;
    results += static_cast<double>(record.results);
    any_wrong = any_wrong || record.place != 0;
    injected_ = injected_ || record.injected != 0;
  }
  if (any_wrong) note_wrong(index, ledger);
  const bool complete = warps == uint64_t{blocks_} * launch_of(test).threads / unit_lanes;
  if (!complete && wrong_.empty())
    throw GpuError(fmt("the GPU did not compute all of the test of {}", test.unit), GapReason::failed);
  results_ += results;
  fewest_partitions_ = std::min(fewest_partitions_, partitions);
  fewest_sms_ = std::min(fewest_sms_, sms);
  return results;
}

void UnitTester::note_wrong(size_t index, const UnitLedger& ledger) {
  const UnitTest& test = unit_tests()[index];
  device_.clear(ledger_of(index), sizeof(UnitLedger));
  enqueue(index, true);
  const auto retry = device_.read<UnitLedger>(ledger_of(index));
  for (unsigned sm = 0; sm < most_sms; ++sm) {
    const SmRecord& record = ledger.sms[sm];
    if (record.place == 0) continue;
    WrongSm& wrong = wrong_[{test.unit, sm}];
    wrong.results += sum_over_partitions(record.wrong);
    if (wrong.first.empty()) wrong.first = describe(test, record, retry.sms[sm].place != 0);
  }
}

std::string UnitTester::describe(const UnitTest& test, const SmRecord& record, bool recurred) const {
  Strings partitions;
  for (u32 partition = 0; partition < sm_partitions; ++partition) {
    if (record.wrong[partition] != 0) partitions.push_back(std::to_string(partition));
  }
  const size_t place = (record.place - 1) % places_in_a_table;
  std::string example;
  if (test.shape >= TestShape::memory) {
    example = fmt("the bits {:#010x} of a word came back changed", record.found);
  } else if (test.shape == TestShape::warp) {
    example = fmt("first in lane {}, on row {} of the operands", place % unit_lanes, place / unit_lanes);
  } else {
    const Operands& in = tables_.operands[(static_cast<size_t>(test.operands) * places_in_a_table) + place];
    example = "first with the operands " +
              operands_text(in, test, scramble(tables_.seed, static_cast<u32>(place / unit_lanes)));
  }
  return fmt("in partition{} {}; it {} on a retry; {}; --seed {} replays it",
             partitions.size() > 1 ? "s" : "", join(partitions, ", "),
             recurred ? "recurred" : "did not recur", example, tables_.seed);
}

void UnitTester::report(Part& part, std::string_view method) const {
  constexpr size_t examples_for_a_unit = 4;
  std::map<std::string_view, size_t> examples;
  for (const auto& [place, wrong] : wrong_) {
    const auto& [unit, sm] = place;
    part.add(metric::units_wrong, wrong.results, fmt("{}/{}", method, unit), fmt("SM {}", sm));
    if (++examples[unit] <= examples_for_a_unit)
      part.add_text(metric::units_wrong_at, wrong.first, fmt("{}/{}/SM {}", method, unit, sm));
  }
  if (injected_) part.add(metric::test_injected, 1);
  if (!injection_.unit.empty() && !injected_) {
    throw GpuError(
        fmt("--inject had no effect on SM {}: this GPU has {} SMs, and each computes some tens of millions "
            "of results in a unit",
            injection_.sm, device_.info().sms),
        GapReason::failed);
  }

  Strings tested;
  Strings untested;
  for (const std::string_view unit : gpu_unit_names) {
    const bool ran =
        std::ranges::any_of(available_, [&](size_t index) { return unit_tests()[index].unit == unit; });
    (ran ? tested : untested).emplace_back(unit);
  }
  const Symbol how = method;
  part.add(metric::test_seed, first_seed_);
  part.add_text(metric::units_tested, join(tested, " "), how);
  part.add_text(metric::units_untested, join(untested, " "), how);
  part.add(metric::units_checked, results_, how);
  part.add(metric::units_sms_checked, fewest_sms_, how);
  part.add(metric::units_partitions_checked, fewest_partitions_, how);
  part.add(metric::units_partitions, device_.info().sms * sm_partitions);
}

void test_units(const GpuUnderTest& gpu) {
  UnitTester tester(gpu.device, gpu.request.injection);
  tester.load(gpu.unit_tables.get());
  tester.finish_round();
  tester.report(gpu.part(), "units");
  for (const auto& [unit, rate] : tester.rates()) gpu.part().add(metric::units_rate, rate, {}, unit);
}

}  // namespace muster::probe
