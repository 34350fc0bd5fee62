#include "probe/gpu/checked_gemm.hpp"

#include <algorithm>
#include <bit>
#include <random>

#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

using namespace kernels;

/// The data decides the power drawn and so the speed: every run on every GPU gets the same.
constexpr uint32_t data_seed = 20261225;
constexpr uint32_t b_seed_offset = 0x51ED270B;
constexpr uint64_t checksum_count = gemm_elements / strip_elements * 32;

Launch per_element(const char* kernel) { return {kernel, gemm_elements / 256, 256}; }

}  // namespace

CheckedGemm::CheckedGemm(Device& device, GemmData data, int inject_sm)
    : device_(device),
      data_(data),
      inject_sm_(inject_sm),
      a_(device, gemm_elements * 2),
      b_(device, gemm_elements * 2),
      expected_(device, gemm_elements * 4),
      checksums_(device, checksum_count * sizeof(u64)),
      ledger_(device, sizeof(GemmLedger)) {
  ledger_.clear();
  checksums_.clear();
  expected_.clear();
  fill(a(), b(), data == GemmData::whole ? Encoding::whole_bf16 : Encoding::random_bf16);
  if (device.info().has_tuned_gemm()) {
    arguments_.a = device.tensor_map(a());
    arguments_.b = device.tensor_map(b());
  }
  if (data == GemmData::whole) {
    derive_by_integers();
    confirm_on_host();
  } else {
    derive_by_vote();
  }
  const GemmArgs arguments{.result = expected(), .checksums = checksums_.address()};
  device_.launch({"sum_result", checksum_count / 256, 256}, &arguments);
}

void CheckedGemm::fill(Address a, Address b, Encoding encoding) {
  for (const FillArgs& arguments :
       {FillArgs{a, data_seed, encoding}, FillArgs{b, data_seed + b_seed_offset, encoding}}) {
    device_.launch(per_element("fill_matrix"), &arguments);
  }
}

void CheckedGemm::derive_by_integers() {
  const Buffer left(device_, gemm_elements);
  const Buffer right(device_, gemm_elements);
  fill(left.address(), right.address(), Encoding::whole_int8);
  const GemmArgs arguments{.a = left.address(), .b = right.address(), .result = expected()};
  device_.launch({"integer_product", gemm_elements / (u64{128} * 128), 256}, &arguments);
  // The inputs must outlive the kernel.
  device_.read<u32>(expected());
}

/// Catches a GPU whose integer units and tensor cores agree on nonsense, as when neither ran.
void CheckedGemm::confirm_on_host() {
  std::minstd_rand random(std::random_device{}());
  for (int sample = 0; sample < 64; ++sample) {
    const auto row = static_cast<u32>(random() % gemm_size);
    const auto column = static_cast<u32>(random() % gemm_size);
    int sum = 0;
    for (u32 k = 0; k < gemm_size; ++k) {
      sum += whole_number(data_seed, (row * gemm_size) + k) *
             whole_number(data_seed + b_seed_offset, (column * gemm_size) + k);
    }
    const auto found = device_.read<float>(expected() + (u64{4} * result_index(row, column)));
    if (found != static_cast<float>(sum)) {
      disagreement_ = fmt("its integer units computed {} for row {}, column {}; the CPU computes {}", found,
                          row, column, sum);
      return;
    }
  }
}

void CheckedGemm::derive_by_vote() {
  constexpr uint64_t owner_bytes = gemm_elements / strip_elements * 4;
  const Buffer others(device_, 2 * expected_.bytes());
  const Buffer owners(device_, 3 * owner_bytes);
  VoteArgs vote{.results = {expected(), others.address(), others.address() + expected_.bytes()},
                .ledger = ledger_.address()};
  for (uint64_t i = 0; i < 3; ++i) {
    vote.owners[i] = owners.address() + (i * owner_bytes);
    enqueue(vote.results[i], vote.owners[i], 1);
  }
  device_.launch(per_element("vote"), &vote);
  device_.read<u32>(expected());
}

void CheckedGemm::enqueue(Address result, Address owners, unsigned rounds) {
  // A stride of 7 puts a tile on a distant SM in the next launch.
  arguments_.gemm = {.a = a(),
                     .b = b(),
                     .result = result,
                     .checksums = checksums_.address(),
                     .owners = owners,
                     .ledger = ledger_.address(),
                     .rounds = rounds,
                     .rotation = static_cast<u32>(products_ * 7 % 4096),
                     .inject_sm = inject_sm_};
  products_ += rounds;
  const unsigned sms = device_.info().sms;
  if (device_.info().has_tuned_gemm()) {
    device_.launch({"gemm_wgmma", sms - (sms % 2), hopper_threads, hopper_shared_bytes}, &arguments_);
  } else {
    device_.launch({"gemm_portable", sms, 256}, &arguments_.gemm);
  }
}

QueuedStint CheckedGemm::enqueue_stint() {
  // A fixed count per kernel: the part of a launch in which only some SMs have work affects the speed.
  const std::string& kernel = device_.info().gemm_kernel;
  unsigned rounds = 1;
  if (kernel == "mma") rounds = 4;
  if (kernel == "wgmma") rounds = 16;
  const Device::Mark start = device_.mark();
  enqueue(expected(), 0, rounds);
  return {rounds, {{start, device_.mark()}}};
}

std::string CheckedGemm::method() const { return gemm_method(device_.info().gemm_kernel, data_); }

void CheckedGemm::report(Part& part, std::string_view test) {
  const auto ledger = device_.read<GemmLedger>(ledger_.address());
  const Symbol how = fmt("{}/{}", test, method());
  uint64_t strips = 0;
  double sms = 0;
  for (u32 sm = 0; sm < most_sms; ++sm) {
    strips += ledger.strips[sm];
    if (ledger.strips[sm] != 0) ++sms;
    if (ledger.wrong[sm] != 0) part.add(metric::gemm_wrong, ledger.wrong[sm], how, fmt("SM {}", sm));
  }
  if (ledger.claimed != 0 && ledger.found == ledger.expected) {
    part.add_text(metric::gemm_wrong_at,
                  fmt("the checksum of row {} from column {} on is wrong, though its values are right",
                      result_row(ledger.index), result_column(ledger.index)),
                  how);
  } else if (ledger.claimed != 0) {
    part.add_text(metric::gemm_wrong_at,
                  fmt("row {}, column {} is {:#010x}, expected {:#010x}", result_row(ledger.index),
                      result_column(ledger.index), ledger.found, ledger.expected),
                  how);
  }
  part.add_text(metric::test_fault, disagreement_, check_id::gpu_gemm);
  if (ledger.injected != 0) part.add(metric::test_injected, 1);
  if (inject_sm_ >= 0 && ledger.injected == 0) {
    throw GpuError(
        fmt("--inject names SM {}, which computed nothing; this GPU has {}", inject_sm_, device_.info().sms),
        GapReason::failed);
  }
  if (strips != products_ * (gemm_elements / strip_elements)) {
    throw GpuError("the GPU did not compute all that it was given", GapReason::failed);
  }
  part.add(metric::gemm_checked, products_, how);
  part.add(metric::gemm_sms_checked, sms, how);
  part.add(metric::gemm_sms, device_.info().sms);
}

}  // namespace muster::probe
