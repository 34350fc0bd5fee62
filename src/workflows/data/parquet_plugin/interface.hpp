// What muster asks of muster-parquet.so, the plug-in that links Apache Arrow. The two are built together.
//
// Every function throws std::invalid_argument if the file is damaged, and another exception if the system
// fails to read it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace muster::data {

struct ParquetColumn {
  /// `scalar` is a number or a truth value.
  enum class Kind : uint8_t { text, text_list, scalar, other };

  /// "a.b" for a field within a structure.
  std::string name;
  Kind kind = Kind::other;
};

/// One column of one row group. It holds a page at a time, however large the group is.
class ParquetCursor {
 public:
  virtual ~ParquetCursor() = default;

  /// Passes on the next row's value, or each item of its list; a scalar is spelled as in JSON. False if the
  /// value or one of the items is null.
  virtual bool read_row(const std::function<void(std::string_view)>& take) = 0;
};

/// Threads may share it.
class ParquetFile {
 public:
  virtual ~ParquetFile() = default;

  virtual const std::vector<ParquetColumn>& columns() const = 0;
  /// The number of rows in each row group.
  virtual const std::vector<uint64_t>& group_rows() const = 0;
  /// The column must not be of the kind `other`, and the file must outlive the cursor.
  virtual std::unique_ptr<ParquetCursor> open_column(size_t group, size_t column) const = 0;
};

/// The number in its name changes with these declarations, so that a plug-in of another release is refused.
extern "C" [[gnu::visibility("default")]] void muster_open_parquet_1(
    const char* path, std::shared_ptr<const ParquetFile>* file);

}  // namespace muster::data
