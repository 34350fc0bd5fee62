// Runs the tests of a GPU's units, and keeps what they find.
#pragma once

#include <map>

#include "model/request.hpp"
#include "probe/gpu/device.hpp"
#include "probe/gpu/unit_catalogue.hpp"

namespace muster::probe {

/// A round runs each test that the GPU has once.
class UnitTester {
 public:
  /// Throws if the injection names a unit that this GPU lacks. Fewer rows suit a profiler.
  UnitTester(Device& device, Injection injection, uint32_t most_rows = operand_rows);

  /// Between rounds.
  void load(UnitTables tables);
  /// Queues the round's next test; false if there is none.
  bool enqueue_next();
  /// Runs the rest of the round, and tries again each test that went wrong. Throws if the GPU skipped any
  /// work.
  void finish_round();
  /// Adds what all rounds found, with `method` leading each method. Throws if an injection had no effect.
  void report(Part& part, std::string_view method) const;
  /// Billions of results a second, by unit, of the streams that finish_round() itself started.
  const std::map<std::string_view, double>& rates() const { return rates_; }

 private:
  struct WrongSm {
    double results = 0;
    std::string first;
  };

  Launch launch_of(const UnitTest& test) const;
  Address ledger_of(size_t index) const;
  bool injects_into(const UnitTest& test) const;
  void enqueue(size_t index, bool is_retry);
  /// Gives the number of results.
  double read_ledger(size_t index, const kernels::UnitLedger& ledger);
  void note_wrong(size_t index, const kernels::UnitLedger& ledger);
  std::string describe(const UnitTest& test, const kernels::SmRecord& record, bool recurred) const;

  Device& device_;
  Injection injection_;
  uint32_t most_rows_;
  unsigned blocks_;
  /// Indices of unit_tests().
  std::vector<size_t> available_;
  Buffer operands_;
  Buffer answers_;
  Buffer votes_;
  Buffer scratch_;
  Buffer ledgers_;
  kernels::TensorMap scratch_map_{};
  UnitTables tables_;
  size_t next_ = 0;
  size_t rounds_ = 0;

  uint32_t first_seed_ = 0;
  double results_ = 0;
  unsigned fewest_partitions_ = ~0U;
  unsigned fewest_sms_ = ~0U;
  std::map<std::string_view, double> rates_;
  /// By unit and SM.
  std::map<std::pair<std::string_view, unsigned>, WrongSm> wrong_;
  bool injected_ = false;
};

}  // namespace muster::probe
