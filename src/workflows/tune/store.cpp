#include "workflows/tune/store.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "util/embedded.hpp"
#include "util/folders.hpp"
#include "util/format.hpp"
#include "util/machine.hpp"
#include "util/marks.hpp"
#include "util/process.hpp"

namespace muster::tune {

EmbeddedFiles tune_files();
namespace {

constexpr const char* saved_file = "var/lib/muster/tune.saved";
constexpr const char* lock_file = "var/lib/muster/tune.lock";
constexpr const char* boot_file = "etc/muster/tune.boot";
constexpr const char* unit_file = "etc/systemd/system/muster-tune.service";
constexpr const char* unit_link = "etc/systemd/system/multi-user.target.wants/muster-tune.service";
constexpr const char* rule_file = "etc/udev/rules.d/70-muster-tune.rules";

[[noreturn]] void fail(const char* doing, const SystemError& error) {
  throw std::runtime_error(
      fmt("cannot {} {}{}", doing, error.message(), error.denied() ? "; run as root" : ""));
}

[[noreturn]] void fail(const char* doing, const Path& path) { fail(doing, SystemError{errno, path.str()}); }

void make_system_folder(const Path& folder) {
  if (const auto error = try_make_folder(folder, 0755)) fail("make", *error);
}

void remove_file(const Path& file) {
  if (unlink(file.str().c_str()) != 0 && errno != ENOENT) fail("remove", file);
}

void put(const Path& file, std::string_view text) {
  make_system_folder(file.parent());
  FileWriter writer(file.str());
  writer.write(text);
  writer.commit();
}

Entries read_entries(const Path& file) {
  const auto text = read_file(file.str(), size_t{1} << 20);
  if (!text && text.error().absent()) return {};
  if (!text) throw std::runtime_error("cannot read " + text.error().message());
  Entries entries;
  int number = 0;
  for (const std::string_view line : split(*text, '\n')) {
    ++number;
    const auto parts = words(before(trim(line), "#"));
    if (parts.empty()) continue;
    if (parts.size() != 4)
      throw InputError(fmt("{}:{}: a line holds a PCI address or 'host', a model, a setting and a value",
                           file.str(), number));
    entries.push_back(
        {std::string(parts[0]), std::string(parts[1]), std::string(parts[2]), std::string(parts[3])});
  }
  return entries;
}

void write_entries(const Path& file, const Entries& entries) {
  if (entries.empty()) return remove_file(file);
  std::string text = "# Written by muster tune: target, model, setting, value.\n";
  for (const Entry& entry : entries)
    text += fmt("{} {} {} {}\n", entry.target, entry.model, entry.setting, entry.value);
  put(file, text);
}

}  // namespace

Fd Store::lock() const {
  const Path file = root_ / lock_file;
  make_system_folder(file.parent());
  Fd fd(open(file.str().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!fd) fail("open", file);
  if (!take_lock(fd.get())) throw std::runtime_error("another muster tune is running on this machine");
  return fd;
}

Entries Store::saved() const { return read_entries(root_ / saved_file); }
void Store::save(const Entries& entries) const { write_entries(root_ / saved_file, entries); }
Entries Store::persisted() const { return read_entries(root_ / boot_file); }

Strings Store::persistence_files() {
  return {fmt("/{}", boot_file), fmt("/{}", unit_file), fmt("/{}", rule_file)};
}

std::string Store::program() {
  std::string path = own_program();
  if (is_made_of(path, "/._+-@ ")) return path;
  throw InputError(fmt("a unit cannot name {}; install muster in /usr/local/bin", printable(path)));
}

void Store::persist(const Entries& entries) const {
  Entries all = persisted();
  for (const Entry& entry : entries) {
    std::erase_if(all, [&](const Entry& old) { return old.is_like(entry); });
    all.push_back(entry);
  }
  write_entries(root_ / boot_file, all);
  const std::string_view unit = embedded_content(tune_files(), "muster-tune.service");
  put(root_ / unit_file, fill_marks(unit, {{"MUSTER", program()}}));
  put(root_ / rule_file, embedded_content(tune_files(), "70-muster-tune.rules"));
  const Path link = root_ / unit_link;
  make_system_folder(link.parent());
  if (symlink("../muster-tune.service", link.str().c_str()) != 0 && errno != EEXIST) fail("make", link);
  reload_systemd();
}

void Store::stop_persisting() const {
  if (!(root_ / boot_file).exists() && !(root_ / unit_file).exists()) return;
  for (const char* file : {rule_file, unit_link, unit_file, boot_file}) remove_file(root_ / file);
  reload_systemd();
}

/// If this fails, the next boot still finds the files. udev notices its rules by itself.
void Store::reload_systemd() const {
  if (root_.str() == "/" && Path("/run/systemd/system").exists())
    run_program({"systemctl", "daemon-reload"}, 30s);
}

}  // namespace muster::tune
