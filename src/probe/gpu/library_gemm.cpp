#include "probe/gpu/library_gemm.hpp"

#include "model/check_ids.hpp"
#include "model/metrics.hpp"

namespace muster::probe {
namespace {

constexpr uint64_t product_bytes = kernels::gemm_elements * 2;
constexpr unsigned products_per_stint = 12;

}  // namespace

CheckedLibraryGemm::CheckedLibraryGemm(Device& device, std::unique_ptr<LibraryGemm> library,
                                       const CheckedGemm& inputs)
    : device_(device),
      library_(std::move(library)),
      inputs_(inputs),
      products_(device, 2 * product_bytes),
      ledger_(device, sizeof(kernels::LibraryLedger)) {
  ledger_.clear();
  // The first call loads the library's kernel, and gives random data something to be compared with.
  library_->enqueue(inputs_.a(), inputs_.b(), product(computed_));
}

Address CheckedLibraryGemm::product(uint32_t number) const {
  return products_.address() + (number % 2 * product_bytes);
}

QueuedStint CheckedLibraryGemm::enqueue_stint() {
  const bool exact = inputs_.data() == GemmData::whole;
  QueuedStint stint{products_per_stint};
  // A library that wrote nothing must not pass on an earlier product.
  device_.clear(product(computed_ + 1), product_bytes);
  for (unsigned i = 0; i < products_per_stint; ++i) {
    const Address now = product(++computed_);
    const Device::Mark start = device_.mark();
    library_->enqueue(inputs_.a(), inputs_.b(), now);
    stint.spans.emplace_back(start, device_.mark());
    const kernels::CompareArgs compare{.product = now,
                                       .result = exact ? inputs_.expected() : product(computed_ - 1),
                                       .ledger = ledger_.address(),
                                       .number = computed_};
    device_.launch({exact ? "compare_product" : "compare_repeat", kernels::gemm_elements / 8 / 256, 256},
                   &compare);
  }
  return stint;
}

void CheckedLibraryGemm::report_as(Part& part, Symbol method, Symbol type) {
  const auto ledger = device_.read<kernels::LibraryLedger>(ledger_.address());
  part.add(metric::library_checked, computed_, method, type);
  part.add(metric::library_wrong, ledger.wrong_products, method, type);
}

std::unique_ptr<CheckedLibraryGemm> library_in_place_of(const CheckedGemm& own, Device& device,
                                                        const Selection& selection) {
  if (device.info().has_tuned_gemm() || contains(selection.skip, check_id::gpu_gemm_library)) return nullptr;
  auto library = device.library_gemm(LibraryType::bf16);
  return library ? std::make_unique<CheckedLibraryGemm>(device, std::move(library), own) : nullptr;
}

}  // namespace muster::probe
