#include "trees.hpp"

#include <fcntl.h>

#include <filesystem>

#include "probe/probes.hpp"
#include "util/folders.hpp"
#include "workflows/data/verify.hpp"
#include "workflows/tune/options.hpp"
#include "workflows/tune/store.hpp"

namespace muster::fuzz {
namespace {

Path plant(const Input& input) {
  // Paths stand in the files too, and none may lead out of the tree.
  if (contains(input.bytes, "..")) throw InputError("a path may leave the tree");
  Path root(input.path + "-tree");
  std::filesystem::remove_all(root.str());
  make_folder(root);
  for (std::string_view rest = after(input.bytes, "@"); !rest.empty(); rest = after(rest, "\n@")) {
    const std::string_view section = before(rest, "\n@");
    const std::string_view name = before(section, "\n");
    if (name.size() > 200 || !is_made_of(name, "/_:.-")) continue;
    const Path file = root / name;
    try_make_folder(file.parent(), 0700);
    const Fd fd(open(file.str().c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (fd) write_all(fd.get(), after(section, "\n"));
  }
  return root;
}

}  // namespace

void machine_tree(const Input& input) {
  CheckRequest request;
  request.root = plant(input).str();
  request.survey = true;
  probe::Machine machine(request);
  machine.live = false;
  const Fd nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  probe::Reporter out(nowhere.get());
  // Not those that call a driver, a program or a server.
  for (const auto probe :
       {probe::probe_identity, probe::probe_host, probe::probe_kernel_log, probe::probe_gpus_on_bus,
        probe::probe_amd, probe::probe_rdma, probe::probe_labels, probe::probe_interfaces, probe::probe_nvme,
        probe::probe_imex, probe::probe_chassis, probe::probe_peer_paths}) {
    probe(machine, out);
  }
  for (const probe::ProbeJob& job : probe::mount_jobs(machine)) job.run(out);
  probe::read_imex_snapshot(machine.at("/nvidia-imex-ctl").text(), out.seen.host());
  for (const char* type : {"Fan", "Power Supply", "Temperature"})
    probe::read_bmc_sensors(type, machine.at("/ipmitool").text(), out.seen.host());
  out.flush();
}

void mds_tree(const Input& input) {
  if (contains(input.bytes, ".partial")) throw InputError("unfinished work is refused before it is read");
  for (const data::DatasetVerdict& verdict : data::verify({plant(input).str()}, {.vocabulary = 300})) {
    if (!verdict.problem.empty()) throw InputError(verdict.problem);
  }
}

void tuning_tree(const Input& input) {
  const Path root = plant(input);
  tune::read_preset((root / "preset.yaml").str());
  if ((root / "etc/muster/tune.boot").read()) tune::Store(root).persisted();
}

}  // namespace muster::fuzz
