// Runs each of muster's kernels in one process, where a profiler or compute-sanitizer can follow them, and
// prints how long each test of a unit took. With ROWS, each test stops after so many rows of operands. With a
// single row, the GEMM is left out too, since it is too slow under racecheck.
// Usage: bench-units PCI_ADDRESS [ROWS]

#include <cstdio>

#include "model/gpu_units.hpp"
#include "probe/gpu/checked_gemm.hpp"
#include "probe/gpu/unit_tester.hpp"
#include "probe/nvidia/cuda.hpp"

using namespace muster;

int main(int count, char** values) try {
  const auto rows = count == 3 ? parse_integer(values[2]) : probe::operand_rows;
  if (count < 2 || count > 3 || rows <= 0)
    throw std::invalid_argument("usage: bench-units PCI_ADDRESS [ROWS]");
  const auto device = probe::open_cuda_device(values[1]);
  const Instant start = steady_now();
  probe::UnitTables tables = probe::make_unit_tables(1);
  std::printf("%-24s%8.2f ms\n", "the CPU's answers", 1000 * time_since(start).count());

  probe::UnitTester tester(*device, {}, static_cast<uint32_t>(*rows));
  tester.load(std::move(tables));
  for (const probe::UnitTest& test : probe::unit_tests()) {
    if (!device->has_kernel(test.kernel)) continue;
    const probe::Device::Mark before = device->mark();
    tester.enqueue_next();
    std::printf("%-24s%8.2f ms\n", test.kernel, 1000 * device->seconds_between(before, device->mark()));
  }
  tester.finish_round();
  Part part;
  tester.report(part, "units");
  if (*rows > 1) {
    probe::CheckedGemm gemm(*device, probe::GemmData::random);
    gemm.enqueue_stint();
    gemm.report(part, "gemm");
  }

  for (const Reading* wrong : part.find_all(metric::units_wrong_at))
    std::printf("%s: %s\n", wrong->peer.str().c_str(), std::string(wrong->text()).c_str());
  const bool right = part.find(metric::units_wrong) == nullptr && part.find(metric::gemm_wrong) == nullptr;
  std::puts(right ? "every result is right" : "some results are wrong");
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench-units: %s\n", error.what());
  return 1;
}
