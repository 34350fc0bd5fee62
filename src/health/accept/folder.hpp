// The folder in which an acceptance keeps its record. docs/how-to/acceptance.md describes the files.
#pragma once

#include "health/accept/record.hpp"
#include "util/files.hpp"

namespace muster::health::acceptance {

class Folder {
 public:
  explicit Folder(const std::string& path) : path_(path) {}

  const Path& path() const { return path_; }
  Path page() const { return path_ / "report.html"; }
  Path json() const { return path_ / "report.json"; }
  Path topology() const { return path_ / "topology.json"; }

  /// Makes the folder, and keeps other musters out of it. Throws InputError if it is in use.
  void claim();
  /// An empty record if none has been begun. Throws InputError if the folder holds something else, or if the
  /// record is damaged or from a newer muster.
  Record load() const;
  /// Writes the attempts that are new, and then the file that lists them. Each file appears whole or not at
  /// all, so the folder holds a sound record whenever muster is killed.
  void save(const Record& record, size_t new_attempts = 0) const;

 private:
  Path state() const { return path_ / "state.json"; }
  Path file_of(size_t position, Stage stage) const;
  void refuse_other_files() const;

  Path path_;
  Fd lock_;
};

}  // namespace muster::health::acceptance
