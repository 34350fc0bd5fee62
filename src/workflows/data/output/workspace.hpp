// A dataset is made in a folder of its own, and takes its real names only when it is whole.
#pragma once

#include "workflows/data/files.hpp"
#include "workflows/data/output/record.hpp"

namespace muster::data {

/// The names of a dataset's files: Megatron's share a prefix, and those of MDS a folder.
struct Dataset {
  static constexpr const char* skipped_name = "skipped.txt";

  DatasetFormat layout = DatasetFormat::megatron;
  std::string path;

  /// `name` is "bin" or "idx" for Megatron.
  Path file(std::string_view name) const;
  Path index() const { return file(layout == DatasetFormat::mds ? "index.json" : "idx"); }
  Path record() const { return file(layout == DatasetFormat::mds ? ".muster" : "muster"); }
  Path work_folder() const { return file(layout == DatasetFormat::mds ? ".partial" : "partial"); }
  Path checkpoint() const { return work_folder() / "record"; }
  Dataset part(size_t number) const;
  /// What names all its parts: Megatron's blend file, or one index.json for Streaming.
  Path summary() const { return layout == DatasetFormat::mds ? index() : file("blend"); }
  /// Those that exist and that writing this dataset would replace, the index first.
  std::vector<Path> existing_files() const;
  /// Its record, if it was finished by this recipe and its files still have their sizes.
  std::optional<Record> finished(const std::string& recipe) const;
  /// Whether a muster began its work folder.
  bool has_own_work_folder() const;
  /// Throws InputError if another process is at work on it.
  File lock_work() const;
  /// Throws InputError if any of its files exist.
  void refuse_to_overwrite() const;
};

class OutputWorkspace {
 public:
  /// Takes up the work of an earlier run with the same recipe. Throws InputError if another
  /// process is at work here, or if other output is in the way.
  OutputWorkspace(Dataset dataset, Record wanted, bool overwrite);

  const Path& folder() const { return folder_; }
  /// Lists files once there is nothing left to do but publish().
  const Record& record() const { return record_; }

  void save(const Position& position);
  /// The work is done: these files of the folder, already synced, are the dataset, and the last its index.
  void seal(const Position& position, const Strings& names);
  /// Moves the files to their places and removes the folder. It can be run again after a crash.
  void publish();

 private:
  Dataset dataset_;
  Path folder_;
  File lock_;
  Record record_;
};

}  // namespace muster::data
