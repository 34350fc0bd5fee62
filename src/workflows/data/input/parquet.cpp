#include "workflows/data/input/parquet.hpp"

#include <numeric>

#include "util/format.hpp"
#include "util/machine.hpp"
#include "util/shared_library.hpp"

namespace muster::data {
namespace {

using ColumnKind = ParquetColumn::Kind;

constexpr const char* plugin_entry = "muster_open_parquet_1";

Path plugin_file() { return program_folder() / "muster-parquet.so"; }

const SharedLibrary& parquet_plugin() {
  static const SharedLibrary library({plugin_file().str()});
  return library;
}

/// What is wrong with a file's content, as opposed to a failure to read it.
class UnusableParquet : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename Work>
void naming_damage(const std::string& path, std::string_view part, const Work& work) {
  try {
    work();
  } catch (const std::invalid_argument& error) {
    throw UnusableParquet(fmt("{} is damaged ({})", part, printable(trim(error.what()), 200)));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt("cannot read {}: {}", printable(path), printable(error.what(), 300)));
  }
}

std::shared_ptr<const ParquetFile> open_parquet(const std::string& path) {
  if (packing_of(File::to_read(path)) != Packing::parquet)
    throw UnusableParquet("this is not a Parquet file");
  if (const std::string missing = missing_parquet_plugin(); !missing.empty()) throw InputError(missing);
  auto* const open = reinterpret_cast<decltype(muster_open_parquet_1)*>(parquet_plugin().find(plugin_entry));
  std::shared_ptr<const ParquetFile> file;
  naming_damage(path, "the file", [&] { open(path.c_str(), &file); });
  return file;
}

/// The row groups of a range.
struct RowGroups {
  RowGroups(const ParquetFile& file, const Input& input) {
    const std::vector<uint64_t>& sizes = file.group_rows();
    const uint64_t total = std::accumulate(sizes.begin(), sizes.end(), uint64_t{0});
    for (size_t group = 0; group < sizes.size() && rows_before + rows < total; ++group) {
      const double share = static_cast<double>(rows_before + rows) / static_cast<double>(total);
      const auto start = static_cast<uint64_t>(share * static_cast<double>(input.size - 1));
      if (start >= input.end) break;
      if (start < input.begin) first = group + 1;
      (start < input.begin ? rows_before : rows) += sizes[group];
    }
  }

  size_t first = 0;
  uint64_t rows_before = 0;
  uint64_t rows = 0;
};

/// A range of a file that cannot be read at all.
class UnusableRange final : public ChunkStream {
 public:
  explicit UnusableRange(std::string problem) : problem_(std::move(problem)) {}

  bool read(Chunk& chunk) override {
    chunk.clear();
    chunk.damage = problem_;
    return false;
  }
  uint64_t offset() const override { return 0; }
  uint64_t consumed() const override { return 0; }

 private:
  std::string problem_;
};

class RowStream final : public ChunkStream {
 public:
  RowStream(std::shared_ptr<const ParquetFile> file, const Input& input, const DocumentFilter& selection,
            uint64_t offset)
      : file_(std::move(file)),
        input_(input),
        groups_(*file_, input),
        group_(groups_.first),
        offset_(offset) {
    choose_text(selection);
    for (const DropRule& rule : selection.drops) choose_drop(rule);
    for (row_ = offset; offset_ < groups_.rows && row_ >= group_size(); ++group_) row_ -= group_size();
  }

  bool read(Chunk& chunk) override {
    chunk.clear();
    while (offset_ < groups_.rows && chunk.damage.empty() && chunk.memory() < chunk_bytes) {
      uint64_t passed = 1;
      try {
        naming_damage(input_.path, "the row group", [&] { read_row(chunk); });
      } catch (const UnusableParquet& error) {
        passed = chunk.lost_rows = group_size() - row_;
        chunk.damage = fmt("{}; {} from here on cannot be read", error.what(), exact_count(passed, "row"));
      }
      offset_ += passed;
      row_ += passed;
      for (; offset_ < groups_.rows && row_ == group_size(); ++group_) {
        row_ = 0;
        text_.reset();
      }
    }
    return offset_ < groups_.rows;
  }

  uint64_t offset() const override { return offset_; }
  uint64_t consumed() const override {
    const double share =
        static_cast<double>(offset_) / static_cast<double>(std::max<uint64_t>(groups_.rows, 1));
    return static_cast<uint64_t>(share * static_cast<double>(input_.end - input_.begin));
  }

 private:
  struct Drop {
    size_t column;
    std::string_view value;
    std::unique_ptr<ParquetCursor> cursor;
  };

  uint64_t group_size() const { return file_->group_rows()[group_]; }

  /// Of a repeated name the last counts, as in JSON.
  std::optional<size_t> column_named(std::string_view name) const {
    for (size_t column = file_->columns().size(); column-- > 0;) {
      if (file_->columns()[column].name == name) return column;
    }
    return std::nullopt;
  }

  void choose_text(const DocumentFilter& selection) {
    const auto is_text = [&](const ParquetColumn& column) {
      return column.kind == ColumnKind::text || (column.kind == ColumnKind::text_list && selection.lists);
    };
    const auto found = column_named(selection.key);
    if (found && is_text(file_->columns()[*found])) {
      text_column_ = *found;
      return;
    }
    Strings names;
    for (const ParquetColumn& column : file_->columns()) {
      if (is_text(column)) names.push_back(printable(column.name, 40));
    }
    const std::string key = printable(selection.key);
    throw UnusableParquet(fmt(
        "{}; {}",
        found ? fmt("the column \"{}\" does not hold strings", key) : fmt("there is no column \"{}\"", key),
        names.empty() ? "no column holds text" : "--json-key can name one of: " + join_some(names, 8)));
  }

  void choose_drop(const DropRule& rule) {
    const auto found = column_named(rule.field);
    if (!found) return;
    const ColumnKind kind = file_->columns()[*found].kind;
    if (kind != ColumnKind::text && kind != ColumnKind::scalar)
      throw InputError(
          fmt("{}: --drop compares strings, numbers and booleans, and the column \"{}\" holds none of these",
              printable(input_.path), printable(rule.field)));
    drops_.push_back({*found, rule.value, nullptr});
  }

  /// After a checkpoint, this may be in the middle of the group.
  std::unique_ptr<ParquetCursor> open_at_row(size_t column) const {
    auto cursor = file_->open_column(group_, column);
    for (uint64_t row = 0; row < row_; ++row) cursor->read_row([](std::string_view /*value*/) {});
    return cursor;
  }

  bool is_dropped() {
    bool dropped = false;
    for (const Drop& drop : drops_) {
      bool equal = false;
      const bool present =
          drop.cursor->read_row([&](std::string_view value) { equal = value == drop.value; });
      dropped = dropped || equal || (!present && drop.value == "null");
    }
    return dropped;
  }

  void read_row(Chunk& chunk) {
    if (!text_) {
      for (Drop& drop : drops_) drop.cursor = open_at_row(drop.column);
      text_ = open_at_row(text_column_);
    }
    Chunk::Row row{.first_text = chunk.texts.size()};
    const size_t limit = chunk.memory() + longest_line;
    if (is_dropped()) row.kind = Chunk::Row::Kind::dropped;
    const auto take = [&](std::string_view text) {
      if (row.kind != Chunk::Row::Kind::document) return;
      if (chunk.memory() + text.size() > limit) {
        row.kind = Chunk::Row::Kind::too_long;
        return;
      }
      chunk.texts.push_back({chunk.storage.size(), text.size()});
      chunk.storage.append(text);
      ++row.texts;
    };
    if (!text_->read_row(std::cref(take)) && row.kind == Chunk::Row::Kind::document)
      row.kind = Chunk::Row::Kind::null;
    chunk.rows.push_back(row);
  }

  std::shared_ptr<const ParquetFile> file_;
  const Input& input_;
  RowGroups groups_;
  size_t text_column_ = 0;
  std::unique_ptr<ParquetCursor> text_;
  std::vector<Drop> drops_;
  /// The next row: its group, its place in that, and its place in the range.
  size_t group_;
  uint64_t row_ = 0;
  uint64_t offset_;
};

}  // namespace

std::string missing_parquet_plugin() {
  if (parquet_plugin() && parquet_plugin().find(plugin_entry) != nullptr) return "";
  std::string problem =
      parquet_plugin() ? "is from another release" : "cannot be loaded: " + parquet_plugin().problem();
  if (!plugin_file().exists()) problem = "is missing";
  return fmt(
      "muster reads Parquet through the plug-in {}, which {}. muster's packages hold it; from source, `make "
      "build` gets Apache Arrow and builds it",
      plugin_file().str(), problem);
}

uint64_t rows_before(const Input& input) {
  return input.begin == 0 ? 0 : RowGroups(*open_parquet(input.path), input).rows_before;
}

std::shared_ptr<const ParquetFile> ParquetOpener::file_at(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (path != latest_path_) {
    latest_ = open_parquet(path);
    latest_path_ = path;
  }
  return latest_;
}

std::unique_ptr<ChunkStream> ParquetOpener::open(const Input& input, uint64_t offset) {
  try {
    return std::make_unique<RowStream>(file_at(input.path), input, selection_, offset);
  } catch (const UnusableParquet& error) {
    // The first range speaks for the file.
    return std::make_unique<UnusableRange>(input.begin == 0 ? error.what() : "");
  }
}

}  // namespace muster::data
