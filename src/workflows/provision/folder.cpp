#include "workflows/provision/folder.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "util/format.hpp"
#include "util/machine.hpp"
#include "workflows/provision/platform.hpp"

namespace muster::provision {

namespace fs = std::filesystem;

void remove_tree(const Path& path) { fs::remove_all(path.str()); }

void write_files(const Path& folder, const std::map<std::string, std::string>& files) {
  for (const auto& [name, content] : files) {
    const Path path = folder / name;
    if (const auto old = read_file(path.str()); old && *old == content) continue;
    make_folder(path.parent());
    // Not FileWriter, which would wait for the disk a hundred times over files that are made anew each time.
    const Fd fd(open(path.str().c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!fd || !write_all(fd.get(), content))
      throw std::runtime_error("cannot write " + SystemError{errno, path.str()}.message());
  }
}

Strings files_ending_in(const Path& folder, std::string_view ending) {
  Strings found;
  for (const auto& entry : fs::recursive_directory_iterator(folder.str())) {
    if (entry.is_regular_file() && entry.path().native().ends_with(ending)) found.push_back(entry.path());
  }
  std::ranges::sort(found, natural_less);
  return found;
}

void require_programs(const Strings& names) {
  Strings missing = names;
  std::erase_if(missing, is_on_path);
  if (!missing.empty())
    throw InputError(fmt("this needs {} on the PATH; see docs/how-to/provisioning.md", join(missing, ", ")));
}

}  // namespace muster::provision
