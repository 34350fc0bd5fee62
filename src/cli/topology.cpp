// muster topology.

#include "report/topology.hpp"

#include "cli/discovering.hpp"
#include "cli/reporting.hpp"

namespace muster {
namespace {

struct Mapping : Discovering {
  std::string emit;
  std::string format;
  std::string path;
  bool verbose = false;

  Emit form() const {
    if (!emit.empty() && !format.empty() && lower(emit) != lower(format))
      throw InputError("--format is another name for --emit; give one of them");
    if (!format.empty()) return choice_option<Emit>("--format", format);
    return emit.empty() ? Emit::text : choice_option<Emit>("--emit", emit);
  }

  int run() {
    const Emit chosen = form();
    const DiscoveryOptions options = settings(chosen != Emit::slurm_block && chosen != Emit::guids);
    Destination destination(path);
    const Cabling cabling = review(discover(options, wants_survey()), options, !where.is_local());
    if (chosen > Emit::json || destination.is_file()) {
      Output errors(tell);
      write_concerns(cabling, verbose, errors);
      errors.flush();
    }
    if (const std::string why = nothing_to_emit(cabling, chosen); !why.empty()) {
      tell(fmt("muster: nothing was written: {}\n", why));
      return 3;
    }
    write_topology(cabling, chosen, verbose, destination.out());
    destination.finish();
    return exit_code_of(cabling.verdict());
  }
};

}  // namespace

Command topology_command() {
  const auto given = std::make_shared<Mapping>();
  return {"topology",
          "Map nodes, adapters, switches and NVLink domains, and point out bad cabling",
          {"sudo muster topology", "ibnetdiscover | muster topology --from - --emit dot -o fabric.dot",
           "muster topology --slurm --from fabric.txt --emit slurm -o topology.conf"},
          given->options() +
              Options{{"--emit", "FORMAT", join(all_names<Emit>(), ", ") + " (default: text)", &given->emit},
                      {"--format", "FORMAT", "The same as --emit", &given->format},
                      {"-o,--output", "FILE", "Write to this file", &given->path},
                      {"-v,--verbose", "", "List every warning, and every port", &given->verbose}},
          [given] { return given->run(); }};
}

}  // namespace muster
