// The embedded GEMM, checking on, beside cuBLASLt with no checking: same shape, same random data, in turn.
// Also the rate of a plain copy on the device, which is what cudaMemcpy calls.
// Usage: bench-gemm PCI_ADDRESS SECONDS

#include <cstdio>
#include <deque>

#include "probe/gpu/checked_gemm.hpp"
#include "probe/gpu/pattern.hpp"
#include "probe/nvidia/cuda.hpp"
#include "util/shared_library.hpp"

namespace {

using namespace muster;

/// On random data the clock takes five seconds to settle, so the first third is not timed.
class Sustained {
 public:
  explicit Sustained(double seconds) : seconds_(seconds) {}

  bool add(const probe::Stint& stint) {
    if (elapsed_ > seconds_ / 3) timed_ += stint;
    elapsed_ += stint.seconds;
    return elapsed_ < seconds_;
  }
  double teraflops() const { return timed_.teraflops(); }

 private:
  double seconds_;
  double elapsed_ = 0;
  probe::Stint timed_;
};

double run_library(probe::Device& device, probe::LibraryGemm& library, const probe::CheckedGemm& inputs,
                   double seconds) {
  constexpr int batch = 16;
  const probe::Buffer product(device, kernels::gemm_elements * 2);
  Sustained rate(seconds);
  std::deque<probe::Device::Mark> marks{device.mark()};
  for (bool more = true; more; marks.pop_front()) {
    while (marks.size() < 4) {
      for (int i = 0; i < batch; ++i) library.enqueue(inputs.a(), inputs.b(), product.address());
      marks.push_back(device.mark());
    }
    more = rate.add({batch, device.seconds_between(marks[0], marks[1])});
  }
  return rate.teraflops();
}

/// GB/s, read plus written.
double memcpy_rate(probe::Device& device) {
  constexpr uint64_t bytes = uint64_t{4} << 30;
  constexpr int copies = 20;
  const probe::Buffer from(device, bytes);
  const probe::Buffer to(device, bytes);
  probe::PatternChecker(device).write(probe::whole_of(from), probe::fresh_pattern());
  const SharedLibrary driver({"libcuda.so.1"});
  const auto copy = [&] {
    if (driver.call("cuMemcpyDtoD_v2", -1, to.address(), from.address(), bytes) != 0)
      throw std::runtime_error("the copy failed");
  };
  copy();
  const probe::Device::Mark start = device.mark();
  for (int i = 0; i < copies; ++i) copy();
  return 2.0 * copies * bytes / device.seconds_between(start, device.mark()) / 1e9;
}

}  // namespace

int main(int count, char** values) try {
  const auto seconds = count == 3 ? parse_number(values[2]) : std::nullopt;
  if (!seconds) throw std::invalid_argument("usage: bench-gemm PCI_ADDRESS SECONDS");
  const auto device = probe::open_cuda_device(values[1]);
  const double copy_rate = memcpy_rate(*device);
  probe::CheckedGemm gemm(*device, probe::GemmData::random);
  const auto library = device->library_gemm(probe::LibraryType::bf16);
  if (!library) throw std::runtime_error("cuBLASLt is not installed");

  // In the order A B B A, so that warming up favours neither.
  double ours = 0;
  double theirs = 0;
  for (const bool own : {true, false, false, true}) {
    Sustained rate(*seconds);
    probe::StintQueue queue(*device, gemm);
    while (own && rate.add(queue.next())) {
    }
    (own ? ours : theirs) += (own ? rate.teraflops() : run_library(*device, *library, gemm, *seconds)) / 2;
  }
  Part part;
  gemm.report(part, "bench");
  std::printf(R"({"muster": %.1f, "library": %.1f, "library_name": "%s", "memcpy": %.1f})"
              "\n",
              ours, theirs, library->name().c_str(), copy_rate);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench-gemm: %s\n", error.what());
  return 1;
}
