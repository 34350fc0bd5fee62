#include "workflows/provision/bundle.hpp"

#include <link.h>
#include <sys/auxv.h>

#include <filesystem>

#include "util/console.hpp"
#include "util/folders.hpp"
#include "util/format.hpp"
#include "util/http/loaded.hpp"
#include "util/machine.hpp"
#include "util/shared_library.hpp"
#include "workflows/provision/folder.hpp"
#include "workflows/provision/platform.hpp"

namespace muster::provision {
namespace {

namespace fs = std::filesystem;

void copy_program(const Path& from, const Path& to) {
  fs::copy_file(from.str(), to.str(), fs::copy_options::overwrite_existing);
  fs::permissions(to.str(), fs::perms{0755});
}

/// The nodes' own may need a newer C library than the one in the bundle.
void load_download_libraries() try {
  libcrypto();
  libcurl();
} catch (const std::runtime_error& error) {
  tell(fmt("    the cluster's muster may be unable to download: {}\n", error.what()));
}

/// The path of each loaded library, by the name that a bundle gives it.
std::map<std::string, std::string> loaded_libraries() {
  using Libraries = std::map<std::string, std::string>;
  Libraries found;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* into) {
        const std::string path = library->dlpi_name;
        const bool is_loader = library->dlpi_addr == getauxval(AT_BASE);
        if (path.starts_with('/'))
          static_cast<Libraries*>(into)->emplace(is_loader ? "loader" : base_name(path), path);
        return 0;
      },
      &found);
  return found;
}

}  // namespace

Path probe_for(const std::string& architecture) {
  if (const auto file = probe_file(architecture)) return *file;
  throw InputError(fmt("these nodes need muster-probe-{} in {}; `make probes` builds it", architecture,
                       program_folder().str()));
}

void copy_programs(const Path& folder) {
  make_folder(folder);
  copy_program(program_folder() / "muster", folder / "muster");
  for (const Path& probe : program_folder().children("muster-probe-"))
    copy_program(probe, folder / probe.name());
  for (const char* architecture : {"x86_64", "aarch64"}) {
    if (const auto py_spy = py_spy_file(architecture)) copy_program(*py_spy, folder / py_spy->name());
  }
  for (const std::string& name : Strings{"muster-probe", "muster-probe-" + own_architecture()})
    copy_program(probe_for(own_architecture()), folder / name);
}

void write_bundle(const Path& folder) {
  // Once it is loaded, the plug-in is among the libraries that are copied, and so are those that it needs.
  const SharedLibrary parquet({(program_folder() / "muster-parquet.so").str()});
  remove_tree(folder / "program");
  // muster looks for its probe beside the running program, which will be the loader.
  copy_programs(folder / "program");
  load_download_libraries();
  for (const auto& [name, path] : loaded_libraries()) copy_program(Path(path), folder / "program" / name);
  for (const auto& [name, source] :
       {std::pair("muster", "provision/launcher.sh"), {"muster-hook", "slurm/muster-hook"}}) {
    write_files(folder, {{name, std::string(embedded_content(deploy_files(), source))}});
    fs::permissions((folder / name).str(), fs::perms{0755});
  }
}

}  // namespace muster::provision
