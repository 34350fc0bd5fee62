// muster-parquet.so: Apache Arrow's Parquet reader, behind the few calls that muster needs.

#include <arrow/memory_pool.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <array>
#include <charconv>

#include "workflows/data/parquet_plugin/interface.hpp"

namespace muster::data {
namespace {

using Kind = ParquetColumn::Kind;

/// Arrow calls a corrupt page an I/O error too. Only a failure of the system carries a detail, its errno.
template <typename Work>
auto translating_errors(const Work& work) {
  try {
    return work();
  } catch (const parquet::ParquetStatusException& error) {
    if (error.status().detail() || error.status().IsOutOfMemory()) throw std::runtime_error(error.what());
    throw std::invalid_argument(error.status().message());
  } catch (const parquet::ParquetException& error) {
    throw std::invalid_argument(error.what());
  }
}

/// Whether the leaf is the whole item of a list at the top of the schema, in any of the format's three
/// spellings of a list.
bool is_list_item(const parquet::schema::Node& leaf) {
  const parquet::schema::Node* list = leaf.parent();
  if (list->parent() == nullptr) return true;
  if (!leaf.is_repeated()) {
    if (static_cast<const parquet::schema::GroupNode*>(list)->field_count() != 1) return false;
    list = list->parent();
  }
  return list->parent() != nullptr && list->parent()->parent() == nullptr && list->logical_type()->is_list();
}

ParquetColumn describe(const parquet::ColumnDescriptor& column) {
  const parquet::LogicalType& meaning = *column.logical_type();
  const parquet::Type::type type = column.physical_type();
  const bool text = type == parquet::Type::BYTE_ARRAY &&
                    (meaning.is_string() || meaning.is_none() || meaning.is_JSON() || meaning.is_enum());
  if (column.max_repetition_level() > 0) {
    const bool texts = text && column.max_repetition_level() == 1 && is_list_item(*column.schema_node());
    return {column.path()->ToDotVector().front(), texts ? Kind::text_list : Kind::other};
  }
  if (text) return {column.path()->ToDotString(), Kind::text};
  const bool scalar = (meaning.is_none() || meaning.is_int()) && type != parquet::Type::INT96 &&
                      type != parquet::Type::FIXED_LEN_BYTE_ARRAY;
  return {column.path()->ToDotString(), scalar ? Kind::scalar : Kind::other};
}

template <typename Type>
class Cursor final : public ParquetCursor {
 public:
  explicit Cursor(const std::shared_ptr<parquet::ColumnReader>& reader)
      : reader_(std::static_pointer_cast<parquet::TypedColumnReader<Type>>(reader)),
        present_(reader->descr()->max_definition_level()),
        is_list_(reader->descr()->max_repetition_level() > 0),
        empty_list_(present_ - (reader->descr()->schema_node()->is_optional() ? 2 : 1)) {}

  bool read_row(const std::function<void(std::string_view)>& take) override {
    if (!has_entry()) throw std::invalid_argument("a column has fewer rows than its row group");
    bool whole = true;
    do {
      const int level = definitions_[next_entry_++];
      if (level == present_) {
        take(spell(values_[next_value_++]));
      } else if (!is_list_ || level != empty_list_) {
        whole = false;
      }
    } while (is_list_ && has_entry() && repetitions_[next_entry_] != 0);
    return whole;
  }

 private:
  using Value = Type::c_type;
  static constexpr size_t batch_size = 256;

  /// A batch lies within one page, which its strings point into until the next batch is read.
  bool has_entry() {
    if (next_entry_ < entries_) return true;
    int64_t values = 0;
    entries_ = static_cast<size_t>(translating_errors([&] {
      return reader_->ReadBatch(batch_size, definitions_.data(), repetitions_.data(), values_.data(),
                                &values);
    }));
    next_entry_ = next_value_ = 0;
    int64_t wanted = 0;
    for (size_t entry = 0; entry < entries_; ++entry) wanted += definitions_[entry] == present_ ? 1 : 0;
    if (values != wanted) throw std::invalid_argument("a page has fewer values than it states");
    return entries_ > 0;
  }

  std::string_view spell(const Value& value) {
    if constexpr (std::is_same_v<Value, parquet::ByteArray>) {
      return {reinterpret_cast<const char*>(value.ptr), value.len};
    } else if constexpr (std::is_same_v<Value, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_integral_v<Value>) {
      const bool is_unsigned = reader_->descr()->sort_order() == parquet::SortOrder::UNSIGNED;
      return is_unsigned ? spell_number(static_cast<std::make_unsigned_t<Value>>(value))
                         : spell_number(value);
    } else {
      if (spell_number(value).find_first_not_of("-0123456789") == std::string_view::npos) number_ += ".0";
      return number_;
    }
  }

  template <typename Number>
  std::string_view spell_number(Number number) {
    std::array<char, 32> digits{};
    return number_.assign(digits.data(), std::to_chars(digits.data(), &digits.back(), number).ptr);
  }

  std::shared_ptr<parquet::TypedColumnReader<Type>> reader_;
  /// An entry's definition level says how much of the path to its value is there.
  int present_;
  bool is_list_;
  int empty_list_;
  std::array<int16_t, batch_size> definitions_{};
  std::array<int16_t, batch_size> repetitions_{};
  std::array<Value, batch_size> values_{};
  size_t entries_ = 0;
  size_t next_entry_ = 0;
  size_t next_value_ = 0;
  std::string number_;
};

std::unique_ptr<ParquetCursor> cursor_over(const std::shared_ptr<parquet::ColumnReader>& reader) {
  switch (reader->type()) {
    case parquet::Type::BYTE_ARRAY:
      return std::make_unique<Cursor<parquet::ByteArrayType>>(reader);
    case parquet::Type::BOOLEAN:
      return std::make_unique<Cursor<parquet::BooleanType>>(reader);
    case parquet::Type::INT32:
      return std::make_unique<Cursor<parquet::Int32Type>>(reader);
    case parquet::Type::INT64:
      return std::make_unique<Cursor<parquet::Int64Type>>(reader);
    case parquet::Type::FLOAT:
      return std::make_unique<Cursor<parquet::FloatType>>(reader);
    case parquet::Type::DOUBLE:
      return std::make_unique<Cursor<parquet::DoubleType>>(reader);
    default:
      throw std::invalid_argument("a column is of a type that cannot be read");
  }
}

class ArrowFile final : public ParquetFile {
 public:
  explicit ArrowFile(const char* path) {
    // Arrow's own allocator would hold on to what each thread has freed.
    parquet::ReaderProperties properties(arrow::system_memory_pool());
    // Without a buffer, Arrow reads all of a row group's column at once, which may be gigabytes.
    properties.enable_buffered_stream();
    properties.set_buffer_size(int64_t{1} << 16);
    properties.set_page_checksum_verification(true);
    reader_ = parquet::ParquetFileReader::OpenFile(path, false, properties);

    const auto footer = reader_->metadata();
    for (int column = 0; column < footer->num_columns(); ++column)
      columns_.push_back(describe(*footer->schema()->Column(column)));
    int64_t uncounted = footer->num_rows();
    for (int group = 0; group < footer->num_row_groups(); ++group) {
      const int64_t rows = footer->RowGroup(group)->num_rows();
      if (rows < 0 || rows > uncounted) throw std::invalid_argument("its counts of rows disagree");
      uncounted -= rows;
      group_rows_.push_back(static_cast<uint64_t>(rows));
    }
    if (uncounted != 0) throw std::invalid_argument("its counts of rows disagree");
  }

  const std::vector<ParquetColumn>& columns() const override { return columns_; }
  const std::vector<uint64_t>& group_rows() const override { return group_rows_; }

  std::unique_ptr<ParquetCursor> open_column(size_t group, size_t column) const override {
    return translating_errors([&] {
      return cursor_over(reader_->RowGroup(static_cast<int>(group))->Column(static_cast<int>(column)));
    });
  }

 private:
  std::unique_ptr<parquet::ParquetFileReader> reader_;
  std::vector<ParquetColumn> columns_;
  std::vector<uint64_t> group_rows_;
};

}  // namespace

void muster_open_parquet_1(const char* path, std::shared_ptr<const ParquetFile>* file) {
  translating_errors([&] { *file = std::make_shared<ArrowFile>(path); });
}

}  // namespace muster::data
