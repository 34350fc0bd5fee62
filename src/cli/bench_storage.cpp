// muster bench storage

#include "cli/options/output.hpp"
#include "cli/options/targets.hpp"
#include "health/check/storage/command.hpp"

namespace muster::cli {
namespace {

struct StorageArguments : health::storage::StorageCommand {
  bool print_jobs = false;
  cluster::TargetArguments targets;
  ReportArguments report;

  Options options() {
    return Options{{"PATH", "", "A folder on each node; with --claim, an optional folder within it",
                    &location.path},
                   {"--workload", "NAME,..",
                    join(health::storage::workload_names(), ", ") + " (default: all)", comma_list(workloads)},
                   {"--job-file", "FILE", "Run this fio job file in place of the workloads", &job_file},
                   {"--size", "SIZE", "The total size of each node's large files (default: 4GiB)",
                    size_in(bytes, 0x1p22)},
                   {"--duration", "TIME", "Run each test for at most this long (default: 10s)",
                    duration_in(duration, 1s, 24h)},
                   {"--jobs", "N", "How many readers or writers each node runs (default: 8)",
                    whole_number_in(jobs, 1, 256)},
                   {"--files", "N", "How many small files each node writes (default: 4096)",
                    whole_number_in(files, 1, 100000)},
                   {"--checkpoint", "SIZE", "Say how long a checkpoint this large would take (default: 1TB)",
                    size_in(checkpoint_bytes, 1)},
                   {"--print-jobs", "", "Print the job file that fio would get, and stop", &print_jobs},
                   {"--claim", "NAME", "With --kube: test this PersistentVolumeClaim", &location.claim},
                   {"--storage-class", "NAME", "With --kube: test new volumes of this class",
                    &location.storage_class},
                   {"--volume-size", "SIZE", "The size of the new volumes (default: what the test needs)",
                    size_in(location.volume_bytes, 0x1p30)},
                   {"--yes", "", "Create the new volumes; without it, only the plan is shown", &location.yes},
                   {"--timeout", "TIME",
                    "How long to wait for a node's answer (default: 10s, or 1m with a volume). A start may "
                    "take 3 times as long, and a flush 30 times",
                    duration_in(timeout, 100ms, 1h)},
                   {"--deadline", "TIME",
                    "How long the work may take beyond the tests' own durations (default: 30m)",
                    duration_in(limit, 1s, 7 * 24h)},
                   {"--strict", "", "Exit with 1 if a node is much slower than the others", &strict}} +
           target_options(targets) + report.options();
  }

  int run() const {
    const health::storage::BenchOptions bench = health::storage::bench_options_of(*this);
    if (print_jobs) {
      print_result([&](Output& out) {
        for (const health::storage::Stage& stage : bench.stages) out << health::storage::text_of(stage);
      });
      return 0;
    }
    const cluster::Targets nodes(targets);
    const auto output = report.open();
    return output->deliver(health::storage::bench_and_store(location, bench, nodes));
  }
};

}  // namespace

Command bench_storage_command() {
  return make_command<StorageArguments>(
      "storage", "Measure a file system with fio, from all nodes at once",
      {"muster bench storage /mnt/nvme", "muster bench storage /lustre --slurm --checkpoint 2.5TB",
       "muster bench storage --kube --image REGISTRY/muster:0.2.0 --claim scratch --job-file my.fio"});
}

}  // namespace muster::cli
