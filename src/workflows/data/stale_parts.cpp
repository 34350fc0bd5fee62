#include "workflows/data/stale_parts.hpp"

#include <unistd.h>

#include <set>

#include "util/format.hpp"
#include "workflows/data/progress_bar.hpp"

namespace muster::data {
namespace {

/// The numbers of the parts that have a file or a folder.
std::set<size_t> parts_present(const Dataset& whole) {
  const Path stem = whole.file("part-");
  std::set<size_t> numbers;
  for (const Path& entry : stem.parent().children(stem.name())) {
    const std::string rest = entry.name().substr(stem.name().size());
    const std::string_view digits = before(rest, ".");
    if (digits.size() == 5 && std::ranges::all_of(digits, is_digit)) numbers.insert(*parse_integer(digits));
  }
  return numbers;
}

/// The paths of the files that are as the record has them. One may be gone: another machine is removing it.
std::set<std::string> unchanged_files(const Dataset& dataset, const Record& record) {
  std::set<std::string> paths;
  for (const auto& [name, size] : record.files) {
    const std::string path = dataset.file(name).str();
    if (size_of(path).value_or(size) == size) paths.insert(path);
  }
  return paths;
}

/// False if it has a file that muster did not write, or if another muster is writing it.
bool remove_own_part(const Dataset& part) {
  const Record record = read_record(part.record()).value_or(Record{});
  const std::vector<Path> files = part.existing_files();
  const std::set<std::string> own = unchanged_files(part, record);
  if (!std::ranges::all_of(files, [&](const Path& file) { return own.contains(file.str()); })) return false;
  if (part.has_own_work_folder()) {
    try {
      part.lock_work();
    } catch (const std::runtime_error&) {
      return false;
    }
    remove_tree(part.work_folder());
  }
  for (const Path& file : files) remove_tree(file);
  // The record goes last, so that a run that is killed here can be finished.
  if (!record.files.empty()) remove_tree(part.record());
  if (part.layout == DatasetFormat::mds) rmdir(part.path.c_str());
  return part.existing_files().empty();
}

/// Streaming's shards from a run without parts, whose index the summary has replaced.
void remove_replaced_shards(const Dataset& whole) {
  const auto record = read_record(whole.record());
  if (!record) return;
  const std::set<std::string> own = unchanged_files(whole, *record);
  for (const Path& file : whole.existing_files()) {
    if (file.str() != whole.index().str() && own.contains(file.str())) remove_tree(file);
  }
  remove_tree(whole.record());
}

/// Megatron's blend file, if all that it names is gone.
void remove_emptied_blend(const Dataset& whole, const Strings& removed) {
  const std::string blend = whole.summary().text();
  const auto is_gone = [&](std::string_view word) {
    return parse_number(word) || contains(removed, std::string(word));
  };
  if (!blend.empty() && std::ranges::all_of(words(blend), is_gone)) remove_tree(whole.summary());
}

}  // namespace

void clear_stale_parts(const Dataset& whole, size_t parts, bool remove) {
  const Dataset dataset{whole.layout, absolute(whole.path)};
  Strings removed;
  Strings left;
  for (const size_t number : parts_present(dataset)) {
    const Dataset part = dataset.part(number);
    if (number < parts) continue;
    if (part.existing_files().empty() && !part.record().exists() && !part.has_own_work_folder()) continue;
    (remove && remove_own_part(part) ? removed : left).push_back(part.path);
  }
  if (remove && parts > 0 && dataset.layout == DatasetFormat::mds) remove_replaced_shards(dataset);
  if (!removed.empty()) {
    if (parts == 0 && dataset.layout == DatasetFormat::megatron) remove_emptied_blend(dataset, removed);
    notice(fmt("removed {} of an earlier run: {}", exact_count(removed.size(), "stale part"),
               printable(join_some(removed, 3), 1000)));
  }
  if (left.empty()) return;
  notice(fmt(
      "these files are not part of this dataset, and were left in place {}: {}",
      remove ? "because they have changed, are in use or were not written by muster" : "without --overwrite",
      printable(join_some(left, 3), 1000)));
}

}  // namespace muster::data
