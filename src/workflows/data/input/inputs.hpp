// The files of a corpus, in the order in which they are read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "util/text.hpp"

namespace muster::data {

/// Stands in a folder from the start of a download until every file is there.
inline constexpr const char* fetch_folder_name = ".muster-fetch";

struct Input {
  /// A plain file can be read from anywhere and Parquet from any row group, and so by many threads or parts.
  enum class Kind : uint8_t { plain, archive, parquet };

  std::string path;
  uint64_t size = 0;
  int64_t modified = 0;
  Kind kind = Kind::archive;
  /// The lines or row groups that start in this range are meant. It is the whole of an archive.
  uint64_t begin = 0;
  uint64_t end = 0;

  bool is_plain() const { return kind == Kind::plain; }
};

using Inputs = std::vector<Input>;

struct FoundInputs {
  Inputs inputs;
  /// What the folders hold besides: files with other names, and hidden files and folders.
  Strings passed_over;
};

/// Takes files, folders and glob patterns in the order given, and what each holds in the order of its bytes.
/// Leaves out the dataset `output`. Throws InputError for what is missing or is known to be unreadable.
FoundInputs find_inputs(const Strings& names, const std::string& output);

uint64_t total_bytes(const Inputs& inputs);

/// Up to `count` consecutive parts of about equal bytes; fewer if there are too few compressed files.
std::vector<Inputs> divide(const Inputs& inputs, size_t count);

}  // namespace muster::data
