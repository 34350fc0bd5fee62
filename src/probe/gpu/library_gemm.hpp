// The vendor library's GEMM, with every bit of each product checked after it.
#pragma once

#include "model/request.hpp"
#include "probe/gpu/checked_gemm.hpp"
#include "util/format.hpp"

namespace muster::probe {

/// A product of whole numbers is compared with the exact answer. How random data rounds is the library's
/// choice, so each such product is compared with the one before. Only the products are timed.
class CheckedLibraryGemm final : public GemmLoad {
 public:
  /// Uses the matrices and the answer of `inputs`, which must outlive it.
  CheckedLibraryGemm(Device& device, std::unique_ptr<LibraryGemm> library, const CheckedGemm& inputs);

  QueuedStint enqueue_stint() override;
  void report(Part& part, std::string_view test) override {
    report_as(part, fmt("{}/{}", test, method()), "bf16");
  }
  std::string method() const override { return gemm_method(library_->name(), inputs_.data()); }
  void report_as(Part& part, Symbol method, Symbol type);

 private:
  Address product(uint32_t number) const;

  Device& device_;
  std::unique_ptr<LibraryGemm> library_;
  const CheckedGemm& inputs_;
  /// Room for two, used in turn.
  Buffer products_;
  Buffer ledger_;
  uint32_t computed_ = 0;
};

/// The library, where it is to load a GPU for which muster has no tuned kernel; else null.
std::unique_ptr<CheckedLibraryGemm> library_in_place_of(const CheckedGemm& own, Device& device,
                                                        const Selection& selection);

}  // namespace muster::probe
