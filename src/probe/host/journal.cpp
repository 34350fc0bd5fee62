// Reads and replaces the node's journal. A journal can clear a fault, so it counts only in a folder that the
// node's owner has closed to other users.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/journal_file.hpp"
#include "probe/probes.hpp"
#include "util/format.hpp"
#include "util/random.hpp"

namespace muster::probe {
namespace {

constexpr const char* journal_file_name = "latest";

[[noreturn]] void fail_on(const Path& path) {
  throw std::runtime_error(SystemError{errno, path.str()}.message());
}

/// Operators who are not root must be able to pass through the state folder. They still cannot list it.
void make_journal_folder(const Path& folder) {
  if (mkdir(folder.str().c_str(), 0755) == 0) chmod(folder.str().c_str(), 0755);
  constexpr mode_t passable = S_IXGRP | S_IXOTH;
  struct stat state{};
  if (stat(folder.parent().str().c_str(), &state) == 0 && (state.st_mode & passable) != passable)
    chmod(folder.parent().str().c_str(), (state.st_mode & ~S_IFMT) | passable);
}

void refuse_if_open_to_all(const Path& path) {
  struct stat status{};
  if (stat(path.str().c_str(), &status) == 0 && (status.st_mode & S_IWOTH) != 0)
    throw std::runtime_error(fmt("anyone may write to {}, so the journal there is not used", path.str()));
}

/// Empty if there is no file. It stops soon after `wanted` bytes.
std::string read_journal_file(const Path& file, size_t wanted) {
  const Fd fd(open(file.str().c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!fd && errno == ENOENT) return "";
  struct stat status{};
  if (!fd || fstat(fd.get(), &status) != 0) fail_on(file);
  if (!S_ISREG(status.st_mode)) throw std::runtime_error(file.str() + " is not a regular file");
  std::string text;
  while (text.size() <= wanted && read_some(fd.get(), text)) continue;
  return text.starts_with(journal_mark) ? std::string(trim(text)) : "";
}

/// FileWriter would follow a link that a member of the folder's group has put there.
void replace_journal_file(const Path& file, std::string_view text) {
  const std::string draft = fmt("{}.{}.part", file.str(), random_hex(8));
  const Fd fd(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!fd) fail_on(file);
  if (fchmod(fd.get(), 0644) == 0 && write_all(fd.get(), text) && fdatasync(fd.get()) == 0 &&
      rename(draft.c_str(), file.str().c_str()) == 0)
    return;
  const SystemError error{errno, file.str()};
  unlink(draft.c_str());
  throw std::runtime_error(error.message());
}

}  // namespace

void probe_journal(const Machine& machine, Reporter& out) {
  constexpr size_t longest_heading = 100;
  const JournalStep step = machine.request.journal_step;
  const Path folder = machine.at(node_journal_folder);
  const Path file = folder / journal_file_name;
  if (step == JournalStep::create) make_journal_folder(folder);
  if (!folder.exists()) return;
  for (const Path& path : {folder.parent(), folder, file}) refuse_if_open_to_all(path);
  if (step == JournalStep::write) replace_journal_file(file, machine.request.journal);
  const std::string text =
      read_journal_file(file, step == JournalStep::read ? longest_journal : longest_heading);
  Part& host = out.seen.host();
  host.add(journal_reading::writable, access(folder.str().c_str(), W_OK) == 0 ? 1 : 0);
  host.add_text(journal_reading::digest, digest_in(std::string_view(text).substr(0, longest_heading)));
  if (step == JournalStep::read) host.add_text(journal_reading::text, text);
}

}  // namespace muster::probe
