// muster bench, and its commands gpu and collective

#include <algorithm>

#include "cli/options/checks.hpp"
#include "health/check/fabric.hpp"
#include "health/report/trials.hpp"
#include "util/byte_size.hpp"
#include "util/interrupt.hpp"

namespace muster::cli {
namespace {

struct CollectiveArguments {
  Strings collectives;
  std::optional<uint64_t> min_bytes;
  Traffic traffic{.max_bytes = uint64_t{16} << 30};
  std::optional<size_t> gpus;
  bool tune = false;
  bool as_nccl_tests = false;
  TrafficArguments shared;
  ReportArguments report;

  /// The usual options of a report, with one more format.
  Options report_options() {
    Options all = report.options();
    Option& format = all.front();
    format.help = join(all_names<health::Format>(), ", ") + ", nccl-tests (default: text)";
    format.target = TypedValue{[this](std::string_view option, const std::string& text) {
      as_nccl_tests = lower(text) == "nccl-tests";
      if (!as_nccl_tests) choice_of<health::Format>(report.format).store(option, text);
    }};
    return all;
  }

  Options options() {
    return Options{{"COLLECTIVE", "", join(all_names<Collective>(), ", ") + ", or all (default: all_reduce)",
                    comma_list(collectives)},
                   {"-b,--minbytes", "SIZE", "The smallest message size (default: 1M)",
                    bytes_in(min_bytes, 1, 0x1p40)},
                   {"-e,--maxbytes", "SIZE", "The largest message size, if the GPUs have room (default: 16G)",
                    bytes_in(traffic.max_bytes, 1, 0x1p40)},
                   {"-f,--stepfactor", "N", "The factor from one size to the next (default: 2)",
                    number_in_range(traffic.factor, 1.1, 1 << 30)},
                   {"-n,--iters", "N", "How many calls of each size are timed (default: 20)",
                    whole_number_in(traffic.iterations, 1, 1e6)},
                   {"-w,--warmup_iters", "N", "How many untimed calls come first (default: 1)",
                    whole_number_in(traffic.warmup, 0, 1e6)},
                   {"-g,--ngpus", "N", "How many GPUs of each node take part (default: all)",
                    whole_number_in(gpus, 1, 64)},
                   {"--tune", "", "Compare the algorithms and protocols, and print the best for each size",
                    &tune}} +
           shared.options() + report_options();
  }

  void validate_combination() const {
    if (traffic.min_bytes > traffic.max_bytes)
      throw InputError(fmt("-b {} is more than -e {}", byte_size_text(static_cast<double>(traffic.min_bytes)),
                           byte_size_text(static_cast<double>(traffic.max_bytes))));
    const auto has_no_algorithms = [](const std::string& name) {
      return name == "alltoall" || name == "sendrecv";
    };
    if (tune && std::ranges::all_of(traffic.collectives, has_no_algorithms))
      throw InputError("--tune needs a collective that has algorithms; alltoall and sendrecv have none");
  }

  int run() {
    traffic.collectives = health::collectives_named(collectives);
    traffic.min_bytes = min_bytes.value_or(std::min<uint64_t>(1 << 20, traffic.max_bytes));
    validate_combination();
    const cluster::Targets nodes(shared.targets);
    const health::SweepOptions sweep{shared.traffic_options(nodes, traffic), gpus, tune};
    const auto output = report.open();
    catch_interrupts();
    health::Progress progress("Surveying");
    Run result = health::sweep_collectives(*nodes.transport(health::resources_for(sweep)), sweep, progress);
    health::store_if_possible(result, nodes.cluster());
    if (as_nccl_tests)
      return output->deliver(result, [&](Output& out) { health::write_nccl_tests(result, out); });
    return output->deliver(result);
  }
};

struct BenchGpuArguments {
  cluster::TargetArguments targets;
  ProbeArguments probe;
  ReportArguments report;

  Options options() { return target_options(targets) + probe.options() + report.options(); }

  int run() {
    Strings& only = probe.standards.selection.only;
    if (only.empty())
      only = {check_id::gpu_count,       check_id::gpu_stress,       check_id::gpu_bandwidth,
              check_id::gpu_gemm,        check_id::gpu_gemm_library, check_id::nvlink_bandwidth,
              check_id::nvlink_allreduce};
    const cluster::Targets nodes(targets);
    health::InspectOptions inspect = probe.inspect_options(Level::standard, nodes);
    inspect.request.site_checks.clear();
    inspect.command = "bench gpu";
    const auto output = report.open();
    const auto history = health::open_history_if_possible();
    return output->deliver(health::check_and_store(*nodes.transport(health::resources_for(inspect)), inspect,
                                                   history.get(), nodes.cluster()));
  }
};

}  // namespace

Command bench_command() {
  return {
      .name = "bench",
      .summary = "Measure GPUs, collectives, storage or a model server",
      .examples = {"muster bench gpu", "muster bench collective --slurm"},
      .commands = {make_command<BenchGpuArguments>(
                       "gpu", "Measure each GPU's GEMM and bandwidths, and list the figures",
                       {"muster bench gpu", "muster bench gpu --hosts 'gpu[01-04]'"}),
                   make_command<CollectiveArguments>(
                       "collective",
                       "Time and check collectives over all the GPUs, through NCCL or RCCL and with no MPI",
                       {"muster bench collective", "muster bench collective all --slurm -b 1K -e 16G -f 2",
                        "muster bench collective all_gather --hosts 'gpu[01-04]' --tune"}),
                   bench_storage_command(), bench_llm_command()}};
}

}  // namespace muster::cli
