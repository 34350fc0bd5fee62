// The loop that every test of a unit runs in, and the vote on answers that no standard defines.
#pragma once

#include "checker.cuh"
#ifdef __HIP__
#include "hip_math.cuh"
#else
#include "unit_math.cuh"
#endif

namespace muster::kernels {

/// What a test knows beside its operands.
struct Step {
  const UnitArgs& args;
  u32 row;
  u32 round;

  /// Equal in all threads, and different in each row.
  __device__ u32 salt() const { return scramble(args.seed, row); }
  __device__ unsigned char* scratch() const {
    return reinterpret_cast<unsigned char*>(args.scratch) + u64{blockIdx.x} * unit_scratch_bytes;
  }
};

extern __shared__ __attribute__((aligned(1024))) unsigned char unit_shared[];

/// Decides which results an injected error enters.
class Injector {
 public:
  __device__ Injector(const UnitArgs& args, SmRecord& record)
      : active_(static_cast<int>(sm_id()) == args.inject_sm && args.recording == 0) {
    if (!active_) return;
    if (args.inject_one_in != 0) {
      countdown_ = scramble(args.seed, blockIdx.x * unit_threads + threadIdx.x) % args.inject_one_in + 1;
    } else {
      active_ = atomicExch(&record.injected, 1) == 0;
    }
  }

  /// The bit to flip in the next result, given how many results the last step had.
  __device__ u32 flip(const UnitArgs& args, SmRecord& record, u32 row, u32 results) {
    if (!active_) return 0;
    countdown_ -= static_cast<int>(results);
    if (countdown_ > 0) return 0;
    countdown_ = static_cast<int>(args.inject_one_in);
    active_ = args.inject_one_in != 0;
    record.injected = 1;
    return 1U << scramble(args.seed, row) % 32;
  }

 private:
  bool active_;
  int countdown_ = 0;
};

/// `test(operands, step, signature)` computes one row. Unless it exchanges data between lanes, the operands
/// move on by a lane with each warp and round, so that every lane of a unit meets all of them.
template <bool across_lanes, typename Test>
__device__ __forceinline__ void run_unit(const UnitArgs& args, const Test& test) {
  SmRecord& record = reinterpret_cast<UnitLedger*>(args.ledger)->sms[sm_id()];
  const u32 partition = GpuMath::partition();
  Injector injector(args, record);
  u32* answers = reinterpret_cast<u32*>(args.answers);
  if (args.recording != 0) answers += blockIdx.x * args.rows * unit_lanes;
  u32 results = 0;
  for (u32 round = 0; round < args.rounds; ++round) {
    const u32 turn = across_lanes ? 0 : threadIdx.x / (sm_partitions * unit_lanes) + round * 8;
    u32 place = (threadIdx.x + turn) % unit_lanes;
#pragma unroll 1
    for (u32 row = 0; row < args.rows; ++row, place += unit_lanes) {
      const Operands operands = reinterpret_cast<const Operands*>(args.operands)[place];
      const u32 expected = args.recording != 0 ? 0 : answers[place];
      Signature out{injector.flip(args, record, row, results)};
      test(operands, Step{args, row, round}, out);
      results = out.results;
      if (out.value == expected && args.recording == 0) continue;
      if (args.recording != 0) {
        if (threadIdx.x < unit_lanes) answers[place] = out.value;
        continue;
      }
      atomicAdd(&record.wrong[partition], 1U);
      if (atomicCAS(&record.place, 0U, place + 1) != 0) continue;
      record.found = out.value;
      record.expected = expected;
    }
  }
  if (threadIdx.x % unit_lanes != 0 || args.recording != 0) return;
  atomicAdd(&record.warps[partition], 1U);
  atomicAdd(&record.results, u64{results} * args.rows * args.rounds * unit_lanes);
}

#ifdef __HIP__
#define MUSTER_UNIT_ARGS const UnitArgs args
#else
#define MUSTER_UNIT_ARGS const __grid_constant__ UnitArgs args
#endif

/// Defines the kernel `name`, whose statements see `in`, `step` and `out`.
#define MUSTER_UNIT_TEST(name, threads, across_lanes, ...)                                  \
  extern "C" __global__ void __launch_bounds__(threads, 1) name(MUSTER_UNIT_ARGS) {         \
    run_unit<across_lanes>(args, [](const Operands& in, const Step& step, Signature& out) { \
      (void)in, (void)step;                                                                 \
      __VA_ARGS__;                                                                          \
    });                                                                                     \
  }

/// One thread per place, by Boyer and Moore's majority vote.
extern "C" __global__ void elect_answers(const ElectionArgs args) {
  const u32 place = blockIdx.x * blockDim.x + threadIdx.x;
  u32 leader = 0;
  u32 lead = 0;
  for (u32 voter = 0; voter < args.voters; ++voter) {
    const u32 vote = reinterpret_cast<const u32*>(args.tables)[voter * args.places + place];
    if (lead == 0) leader = vote;
    lead = vote == leader ? lead + 1 : lead - 1;
  }
  reinterpret_cast<u32*>(args.answers)[place] = leader;
}

}  // namespace muster::kernels
