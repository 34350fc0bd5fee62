// What a suite file says. docs/how-to/suites.md describes the file.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "util/clock.hpp"
#include "util/enum_names.hpp"
#include "util/files.hpp"

namespace muster::suite {

enum class Engine : uint8_t { any, docker, podman, none };
constexpr auto names_of(Engine /*tag*/) { return std::array{"any", "docker", "podman", "none"}; }

enum class Pull : uint8_t { missing, always, never };
constexpr auto names_of(Pull /*tag*/) { return std::array{"missing", "always", "never"}; }

enum class Preflight : uint8_t { quick, standard, off };
constexpr auto names_of(Preflight /*tag*/) { return std::array{"quick", "standard", "off"}; }

enum class Place : uint8_t { each, first };
constexpr auto names_of(Place /*tag*/) { return std::array{"each", "first"}; }

enum class RankLauncher : uint8_t { none, mpirun, srun, torchrun };
constexpr auto names_of(RankLauncher /*tag*/) { return std::array{"none", "mpirun", "srun", "torchrun"}; }

/// Whether each NVLink domain runs a step by itself, or all nodes run it together.
enum class StepSpan : uint8_t { domain, all };
constexpr auto names_of(StepSpan /*tag*/) { return std::array{"domain", "all"}; }

enum class TestFramework : uint8_t { none, gtest, pytest, other };
constexpr auto names_of(TestFramework /*tag*/) { return std::array{"none", "gtest", "pytest", "other"}; }

using Variables = std::map<std::string, std::string>;

struct Exclusion {
  std::string tests;
  std::string reason;
};

struct Benchmark {
  /// GB/s of bus bandwidth at the largest size.
  std::optional<double> floor;
  /// The share by which it may be slower than earlier runs.
  double tolerance = 0.1;
};

struct SuiteStep {
  std::string name;
  std::string run;
  /// Set-up, after whose failure nothing goes on.
  bool prepares = false;
  Place place = Place::each;
  RankLauncher launcher = RankLauncher::none;
  Strings launcher_options;
  StepSpan span = StepSpan::domain;
  /// Zero for one a GPU, and for all nodes.
  int ranks_per_node = 0;
  int nodes = 0;
  Variables environment;
  Seconds deadline = 10min;
  Strings artefacts;
  TestFramework framework = TestFramework::none;
  std::vector<Exclusion> exclusions;
  Strings must_print;
  std::optional<Benchmark> benchmark;
  /// Why it is not run, or "".
  std::string skip;
};

struct Copy {
  Path from;
  /// A folder under the working folder.
  std::string to;
  Strings exclude;
};

/// Flags for the container engine, and why they are there.
struct Allowance {
  Strings flags;
  std::string reason;
};

struct ContainerOptions {
  Engine engine = Engine::any;
  bool sudo = false;
  Pull pull = Pull::missing;
  std::string workdir = "/work";
  std::vector<Allowance> options;
  std::string claim_template;
};

struct Suite {
  std::string name;
  /// By architecture, or under "" for any.
  std::map<std::string, std::string> images;
  ContainerOptions container;
  /// Zero for all that are given.
  int nodes = 0;
  std::string folder = "/var/tmp";
  std::string interface;
  Preflight preflight = Preflight::quick;
  /// For unpacking, pulling the image and starting the container.
  Seconds start_deadline = 20min;
  std::vector<Copy> copies;
  Variables environment;
  Strings secrets;
  Strings path;
  Strings library_path;
  /// The set-up comes first.
  std::vector<SuiteStep> steps;

  /// A run is over within this time, however its steps behave.
  Seconds longest() const;
};

/// For bringing one step's files back, and for the teardown.
inline constexpr Seconds housekeeping_timeout = 2min;

/// What is copied is found from `source`, or if that is empty from the file's folder. Throws InputError.
Suite read_suite(const std::string& file, const std::string& source);

/// Applies "NAME=VALUE" wherever the file declares NAME, and skips the steps that are not `chosen`, if any
/// are. Throws InputError for a name that the file lacks.
void adjust(Suite& suite, const Strings& settings, const Strings& chosen);

}  // namespace muster::suite
