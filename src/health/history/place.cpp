#include "health/history/place.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>

#include "health/history/database.hpp"
#include "util/child.hpp"
#include "util/console.hpp"
#include "util/folders.hpp"
#include "util/format.hpp"
#include "util/hash.hpp"
#include "util/random.hpp"

namespace muster::health {
namespace {

constexpr const char* history_file_name = "history.sqlite";

/// What statfs(2) calls NFS, SMB, CIFS, SMB2, Ceph and AFS (linux/magic.h), and Lustre, GPFS and BeeGFS.
constexpr std::array<uint32_t, 9> file_server_types{
    0x6969, 0x517B, 0xFF534D42, 0xFE534D42, 0x00C36400, 0x5346414F, 0x0BD00BD0, 0x47504653, 0x19830326};

bool is_on_file_server(const Path& folder) {
  struct statfs system{};
  return statfs(folder.str().c_str(), &system) == 0 &&
         std::ranges::count(file_server_types, static_cast<uint32_t>(system.f_type)) != 0;
}

/// A new history is its owner's alone, unless its folder is set up for a group: writable by it, or setgid.
/// Everybody else loses access to an older one too. SQLite gives its journal the same mode.
void make_private(const Path& file) {
  struct stat folder{};
  if (stat(file.parent().str().c_str(), &folder) != 0) return;
  const bool for_group = (folder.st_mode & (S_IWGRP | S_ISGID)) != 0 && (folder.st_mode & S_IWOTH) == 0;
  if (const Fd fresh(open(file.str().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)); fresh) {
    if (for_group) fchmod(fresh.get(), 0600 | (folder.st_mode & (S_IRGRP | S_IWGRP)));
  } else if (struct stat old{}; stat(file.str().c_str(), &old) == 0 && (old.st_mode & S_IRWXO) != 0) {
    chmod(file.str().c_str(), old.st_mode & (S_IRWXU | S_IRWXG));
  }
}

/// Asks in a child process, since a file server may be dead. None if there is no answer in two seconds.
std::optional<bool> ask_with_deadline(const std::function<bool()>& question) {
  auto child = Child::fork();
  if (!child) throw std::runtime_error(child.error().message());
  if (child->pid() == 0) {
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(fd);
    _exit(question() ? 1 : 0);
  }
  const auto status = child->wait(2s);
  if (!status) return std::nullopt;
  return WIFEXITED(*status) && WEXITSTATUS(*status) == 1;
}

/// One of this user's alone, on this machine's disk, for that home.
Path local_folder_for(const Path& home) {
  for (const char* parent : {"/var/tmp", "/tmp", "/dev/shm"}) {
    const Path folder =
        Path(parent) / fmt("muster-history-{}-{:016x}", geteuid(), stable_hash(home.resolved().str()));
    if (is_on_file_server(Path(parent))) continue;
    mkdir(folder.str().c_str(), 0700);
    struct stat status{};
    if (lstat(folder.str().c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        (status.st_mode & (S_IRWXG | S_IRWXO)) == 0)
      return folder;
  }
  throw std::runtime_error(
      fmt("{} is on a file server, and /var/tmp cannot take its place; set MUSTER_HOME to a local folder",
          home.str()));
}

/// The copy appears whole or not at all, and the original stays as it is.
void copy_earlier_history(const Path& original, const Path& file) {
  const std::string draft = fmt("{}.{}", file.str(), random_hex(8));
  try {
    make_private(Path(draft));
    Database(draft).copy_from(Database(original.str()));
  } catch (const std::runtime_error&) {
    unlink(draft.c_str());
    throw;
  }
  if (link(draft.c_str(), file.str().c_str()) == 0)
    notice(fmt("{} is on a file server, so the history continues in a copy, {}", original.str(), file.str()));
  unlink(draft.c_str());
}

}  // namespace

HistoryPlace prepare_history(const Path& home) {
  const Path usual = home / history_file_name;
  const auto is_remote = ask_with_deadline([&] {
    try_make_folder(home, 0700);
    if (is_on_file_server(home)) return true;
    make_private(usual);
    return false;
  });
  if (!is_remote) throw std::runtime_error(home.str() + " does not answer");
  if (!*is_remote) return {usual, ""};
  const Path file = local_folder_for(home) / history_file_name;
  if (!file.exists() && usual.exists()) copy_earlier_history(usual, file);
  make_private(file);
  return {file, (home / "journals").str()};
}

bool folder_answers(const Path& folder) {
  return ask_with_deadline([&] { return is_on_file_server(folder); }).has_value();
}

}  // namespace muster::health
