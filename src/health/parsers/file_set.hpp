// Reads the files of a folder or an archive. Such a set holds notes and plots too, so one file that cannot be
// read does not stop the others.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "health/parsers/evidence.hpp"

namespace muster::health {

struct FileRead {
  enum class Outcome : uint8_t { read, other_kind, empty, damaged };

  std::string path;
  Outcome outcome = Outcome::read;
  Evidence evidence;
  /// Why it was not read.
  std::string error;
  /// Only of a file named "hostname".
  std::string first_line;
};

class FileSet {
 public:
  /// An archive stands for its files.
  void add(const std::string& path, const TextInput::Opener& open);
  /// Throws InputError if the archive itself is damaged or too large.
  void add_archive(TextInput& archive);

  /// The files in the order of their coming, and then each sosreport as one.
  std::vector<FileRead> finish();

 private:
  std::vector<FileRead> files_;
  std::set<std::string, std::less<>> sosreports_;
};

}  // namespace muster::health
