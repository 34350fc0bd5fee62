#include "workflows/llm/launcher.hpp"

#include "util/format.hpp"
#include "util/http/address.hpp"

namespace muster::llm {

std::string ServerHost::url(int port) const { return "http://" + ListenAddress{address, port}.text(); }

std::string fingerprint_of(std::string_view definition) {
  // A metric's key is the FNV-1a hash of its name.
  return fmt("{:016x}", Metric{trim(definition)}.key);
}

std::unique_ptr<Launcher> make_launcher(Service service, const cluster::Targets& targets) {
  if (targets.backend() == Backend::slurm) return slurm_launcher(std::move(service), targets.slurm_options());
  if (targets.is_kube()) return kube_launcher(std::move(service), targets.kube_options());
  return systemd_launcher(std::move(service), targets);
}

std::string path_on_nodes(const std::string& path, const cluster::Targets& targets) {
  if (printable(path, 4096) != path)
    throw InputError(
        fmt("'{}' has a control character or is too long for a command; rename it", printable(path)));
  if (path.starts_with('/') || path.empty()) return path;
  // Only the folder is resolved: the parts of a model are found by the names of their links.
  if (Path(path).exists()) return (Path(path).parent().resolved() / base_name(path)).str();
  throw InputError(fmt("{} is not here; give the file's absolute path{}", path,
                       targets.is_local() ? "" : " on the nodes"));
}

std::string key_id(std::string_view key) { return fingerprint_of(key).substr(0, 8); }

}  // namespace muster::llm
