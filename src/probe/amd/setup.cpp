#include "probe/amd/setup.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "model/amd_facts.hpp"
#include "probe/amd/kfd.hpp"
#include "probe/host/pci.hpp"
#include "probe/host/sysfs.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

/// Without opening it, which would wake the GPU.
void add_access(const Machine& machine, const std::string& file, Part& part) {
  const std::string path = machine.at(file).str();
  struct stat facts{};
  std::string state = "open";
  if (stat(path.c_str(), &facts) != 0) {
    state = errno == ENOENT ? "missing" : "blocked";
  } else if (facts.st_uid == 0 && (facts.st_mode & 0066) == 0) {
    state = "root";
  } else if (access(path.c_str(), R_OK | W_OK) != 0) {
    // A device cgroup says EPERM.
    state = errno == EACCES ? "group " + name_of_id(machine.at("/etc/group"), std::to_string(facts.st_gid))
                            : "blocked";
  }
  part.add_text(metric::rocm_access, state, file);
}

/// AMD's builds end in their release, as libamdhip64.so.6.2.60204 is of 6.2.4.
std::string release_of(const Path& folder, std::string_view library) {
  for (const Path& file : folder.children(fmt("{}.so.", library))) {
    const std::string name = file.resolved().name();
    const int64_t stamp = parse_integer(before(split(name, '.').back(), "-")).value_or(0);
    if (stamp >= 30000 && stamp < 200000 && stamp / 100 % 100 < 20 && stamp % 100 < 10)
      return fmt("{}.{}.{}", stamp / 10000, stamp / 100 % 100, stamp % 100);
  }
  return "";
}

void add_versions(const Machine& machine, Part& host) {
  Path rocm = machine.at("/opt/rocm");
  if (const std::string own = environment("ROCM_PATH"); machine.live && own.starts_with('/'))
    rocm = machine.at(own);
  const std::string version(before((rocm / ".info/version").text(), "-"));
  const bool packaged =
      std::ranges::any_of(std::array{"/usr/lib/x86_64-linux-gnu", "/usr/lib64"}, [&](const char* folder) {
        return std::ranges::any_of(machine.at(folder).children("libamdhip64.so."), [](const Path& file) {
          return !contains(file.resolved().str(), "/opt/rocm");
        });
      });
  host.add_text(metric::rocm_version, version.empty() && packaged ? "packaged" : version);
  if (!version.empty() && packaged)
    host.add_text(metric::rocm_library, "the distribution", "libamdhip64 in /usr");
  for (const char* library : {"libamdhip64", "libhsa-runtime64", "librocblas", "librccl"})
    host.add_text(metric::rocm_library, release_of(rocm / "lib", library), library);

  Strings built;
  for (const Path& entry : machine.at("/var/lib/dkms/amdgpu").children()) {
    if (is_digit(entry.name()[0])) built.emplace_back(before(entry.name(), "-"));
  }
  host.add_text(metric::amdgpu_installed, join(built, " "));
}

}  // namespace

void probe_rocm(const Machine& machine, Reporter& out) {
  std::vector<PciDevice> gpus = list_gpus(machine.root);
  std::erase_if(gpus, [](const PciDevice& gpu) { return gpu.driver != "amdgpu"; });
  if (gpus.empty()) return;
  Part& host = out.seen.host();
  add_versions(machine, host);
  // What a captured tree lacks may only have been left out of it.
  const bool whole = machine.live || host.find(metric::rocm_version) != nullptr;
  const KfdTopology topology = read_kfd_topology(machine.root);
  const bool has_kfd = machine.at("/sys/class/kfd/kfd").exists();
  if (has_kfd || whole) host.add(metric::kfd_present, has_kfd);
  const auto inspect_file = [&](const std::string& file, Part& part) {
    if ((has_kfd && whole) || machine.at(file).exists()) add_access(machine, file, part);
  };
  inspect_file("/dev/kfd", host);

  for (const PciDevice& device : gpus) {
    Part& gpu = out.seen.part(PartKind::gpu, device.address);
    const KfdNode* node = topology.find(device.address);
    if (node != nullptr || topology.complete) gpu.add(metric::kfd_present, node != nullptr);
    if (node != nullptr) {
      gpu.add_text(metric::gpu_architecture, node->architecture);
      inspect_file(fmt("/dev/dri/renderD{}", node->render_minor), gpu);
    }
    gpu.add(metric::gpu_memory_visible,
            scaled((device.path / "mem_info_vis_vram_total").number(), 1.0 / (1 << 20)));
  }
}

}  // namespace muster::probe
