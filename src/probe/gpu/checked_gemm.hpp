// muster's own GEMM, which checks every bit of every result as it runs.
#pragma once

#include "probe/gpu/gemm_load.hpp"

namespace muster::probe {

class CheckedGemm final : public GemmLoad {
 public:
  /// Makes the inputs and the expected result. If `inject_sm` is an SM's number, that SM gets one bit wrong.
  CheckedGemm(Device& device, GemmData data, int inject_sm = -1);

  QueuedStint enqueue_stint() override;
  /// Names the SMs that were wrong. Throws if the GPU skipped any of the work.
  void report(Part& part, std::string_view test) override;
  std::string method() const override;

  GemmData data() const { return data_; }
  Address a() const { return a_.address(); }
  Address b() const { return b_.address(); }
  Address expected() const { return expected_.address(); }
  /// Writes the same inputs in another encoding.
  void fill(Address a, Address b, kernels::Encoding encoding);

 private:
  void enqueue(Address result, Address owners, unsigned rounds);
  void derive_by_integers();
  void derive_by_vote();
  void confirm_on_host();

  Device& device_;
  GemmData data_;
  int inject_sm_;
  Buffer a_;
  Buffer b_;
  Buffer expected_;
  Buffer checksums_;
  Buffer ledger_;
  kernels::HopperGemmArgs arguments_{};
  uint64_t products_ = 0;
  /// Set if the host disagrees with the integer units.
  std::string disagreement_;
};

}  // namespace muster::probe
