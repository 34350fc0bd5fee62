#include "workflows/data/output/workspace.hpp"

#include "util/format.hpp"
#include "workflows/data/progress_bar.hpp"

namespace muster::data {
namespace {

constexpr const char* lock_name = "lock";

}  // namespace

Path Dataset::file(std::string_view name) const {
  return layout == DatasetFormat::mds ? Path(path) / name : Path(fmt("{}.{}", path, name));
}

Dataset Dataset::part(size_t number) const { return {layout, file(fmt("part-{:05}", number)).str()}; }

bool Dataset::has_own_work_folder() const { return (work_folder() / lock_name).exists(); }

File Dataset::lock_work() const { return lock_file(work_folder() / lock_name, path); }

std::vector<Path> Dataset::existing_files() const {
  std::vector<Path> files{index(), file(skipped_name)};
  std::ranges::copy(layout == DatasetFormat::mds ? Path(path).children("shard.") : std::vector{file("bin")},
                    std::back_inserter(files));
  std::erase_if(files, [](const Path& each) { return !each.exists(); });
  return files;
}

std::optional<Record> Dataset::finished(const std::string& recipe) const {
  auto found = read_record(record());
  if (!found || found->recipe != recipe) return std::nullopt;
  const auto intact = [&](const auto& each) { return size_of(file(each.first).str()) == each.second; };
  return std::ranges::all_of(found->files, intact) ? found : std::nullopt;
}

void Dataset::refuse_to_overwrite() const {
  const std::vector<Path> files = existing_files();
  if (files.empty()) return;
  throw InputError(
      fmt("{} exists, and was not made from these inputs and options; choose another -o, or replace it "
          "with --overwrite",
          files.front().str()));
}

OutputWorkspace::OutputWorkspace(Dataset dataset, Record wanted, bool overwrite)
    : dataset_(std::move(dataset)), folder_(dataset_.work_folder()), record_(std::move(wanted)) {
  const auto earlier_work = [&] {
    auto earlier = read_record(dataset_.checkpoint());
    return earlier && earlier->recipe == record_.recipe ? earlier : std::nullopt;
  };
  // Some of the files that an interrupted publish() has moved are there already.
  if (const auto earlier = earlier_work(); !overwrite && (!earlier || earlier->files.empty()))
    dataset_.refuse_to_overwrite();
  if (!folder_.children().empty() && !dataset_.has_own_work_folder())
    throw InputError(fmt("{} is in the way; move it, or choose another -o", folder_.str()));
  make_folders(folder_);
  lock_ = dataset_.lock_work();
  if (const auto earlier = earlier_work()) {
    record_ = *earlier;
    return;
  }
  if (dataset_.checkpoint().exists())
    notice(fmt("the unfinished work in {} was for other inputs or options; starting again", folder_.str()));
  remove_tree(dataset_.checkpoint());
  for (const Path& entry : folder_.children()) {
    if (entry.name() != lock_name) remove_tree(entry);
  }
}

void OutputWorkspace::save(const Position& position) {
  record_.position = position;
  write_record(dataset_.checkpoint(), record_);
}

void OutputWorkspace::seal(const Position& position, const Strings& names) {
  for (const std::string& name : names)
    record_.files.emplace_back(name, File::to_read((folder_ / name).str()).size());
  save(position);
}

void OutputWorkspace::publish() {
  const auto waiting = [&](const auto& file) { return (folder_ / file.first).exists(); };
  if (std::ranges::all_of(record_.files, waiting)) {
    remove_tree(dataset_.record());
    for (const Path& old : dataset_.existing_files()) remove_tree(old);
  }
  for (const auto& file : record_.files) {
    if (waiting(file)) move_file(folder_ / file.first, dataset_.file(file.first));
  }
  for (const Path& entry : folder_.children()) {
    if (entry.name() != lock_name && entry.name() != dataset_.checkpoint().name()) remove_tree(entry);
  }
  move_file(dataset_.checkpoint(), dataset_.record());
  // NFS cannot remove a folder in which a file is open.
  lock_ = File();
  remove_tree(folder_);
}

}  // namespace muster::data
