// What came of a run of a suite.
#pragma once

#include "health/parsers/job/test_results.hpp"
#include "util/output.hpp"
#include "workflows/suite/suite.hpp"

namespace muster::suite {

/// `environment` is what surrounds the steps: the image, the engine, the registry, the folders.
enum class Blame : uint8_t { none, machine, code, environment, unknown };
constexpr auto names_of(Blame /*tag*/) {
  return std::array{"none", "machine", "code", "environment", "unknown"};
}

/// A stage, on nodes that succeed or fail together.
struct LaunchResult {
  Strings nodes;
  int ranks = 0;
  Status status = Status::pass;
  /// A stable word for what went wrong; docs/how-to/suites.md lists them.
  std::string cause;
  std::string message;
  double seconds = 0;
  /// The last lines before a failure.
  std::string tail;
  /// The project's tests, the judgements of a benchmark, or the findings of a check.
  std::vector<health::TestCase> tests;

  /// Unless something as bad is known already.
  void worsen(Status to, std::string_view why, std::string text);
};

/// A step, or one of muster's own: "preflight", "start" and "teardown".
struct StageResult {
  std::string name;
  /// Its files, under the folder of results; or "".
  std::string folder;
  double seconds = 0;
  std::vector<LaunchResult> attempts;
  std::vector<Exclusion> exclusions;
  Blame blame = Blame::none;
  std::string grounds;

  Status status() const;
  bool went_wrong() const { return status() > Status::warn; }
};

struct SuiteResult {
  std::string id;
  std::string suite;
  double started = 0;
  double seconds = 0;
  std::string folder;
  Strings nodes;
  /// Nodes that were given and not used, and why.
  std::map<std::string, std::string> unused;
  std::vector<StageResult> stages;

  Status verdict() const;
  /// 0 passed, 1 failed, 3 could not tell.
  int exit_code() const;
  /// The first stage of the verdict's own status, if that is a bad one; else null.
  const StageResult* culprit() const;
};

enum class ReportFormat : uint8_t { text, json, junit, html };
constexpr auto names_of(ReportFormat /*tag*/) { return std::array{"text", "json", "junit", "html"}; }

void write_outcome(const SuiteResult& outcome, ReportFormat format, Output& out);

}  // namespace muster::suite
