// The rows of Parquet files, which a plug-in reads. It is loaded when the first such file is met.
//
// A range of a file's bytes stands for the row groups that would start in it if all rows were of one size. So
// a file can be cut into ranges without being opened, and every row group belongs to exactly one of them.
#pragma once

#include <mutex>

#include "workflows/data/input/chunks.hpp"
#include "workflows/data/input/documents.hpp"
#include "workflows/data/parquet_plugin/interface.hpp"

namespace muster::data {

/// Why this muster cannot read Parquet, and how to mend that; or "".
std::string missing_parquet_plugin();

/// How many rows come before the input's range.
uint64_t rows_before(const Input& input);

/// Opens consecutive ranges of a file without reading its footer again. Threads may share it.
class ParquetOpener {
 public:
  explicit ParquetOpener(const DocumentFilter& selection) : selection_(selection) {}

  /// Passes over the first `offset` rows of the range.
  std::unique_ptr<ChunkStream> open(const Input& input, uint64_t offset);

 private:
  std::shared_ptr<const ParquetFile> file_at(const std::string& path);

  const DocumentFilter& selection_;
  std::mutex mutex_;
  std::string latest_path_;
  std::shared_ptr<const ParquetFile> latest_;
};

}  // namespace muster::data
