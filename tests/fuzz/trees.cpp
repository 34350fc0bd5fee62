#include "trees.hpp"

#include <fcntl.h>

#include <filesystem>

#include "base/folders.hpp"
#include "data/verify.hpp"
#include "node/probes/probes.hpp"
#include "tune/store.hpp"
#include "tune/wishes.hpp"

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
  Request request;
  request.root = plant(input).str();
  request.survey = true;
  Machine machine(request);
  machine.live = false;
  const Fd nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  Reporter out(nowhere.get());
  // Not those that call a driver, a program or a server.
  for (const auto probe : {probe_identity, probe_host, probe_kernel_log, probe_gpus_on_bus, probe_amd,
                           probe_rdma, probe_labels, probe_interfaces, probe_nvme, probe_imex}) {
    probe(machine, out);
  }
  for (const Job& job : mount_jobs(machine)) job.run(out);
  read_imex_snapshot(machine.at("/nvidia-imex-ctl").text(), out.seen.host());
  out.flush();
}

void mds_tree(const Input& input) {
  if (contains(input.bytes, ".partial")) throw InputError("unfinished work is refused before it is read");
  for (const data::Verdict& verdict : data::verify({plant(input).str()}, {.vocabulary = 300})) {
    if (!verdict.problem.empty()) throw InputError(verdict.problem);
  }
}

void tuning_tree(const Input& input) {
  const Path root = plant(input);
  tune::read_preset((root / "preset.yaml").str());
  if ((root / "etc/muster/tune.boot").read()) tune::Store(root).persisted();
}

}  // namespace muster::fuzz
