#include "workflows/data/input/inputs.hpp"

#include <glob.h>
#include <sys/stat.h>

#include <set>

#include "util/format.hpp"
#include "workflows/data/files.hpp"
#include "workflows/data/input/parquet.hpp"

namespace muster::data {
namespace {

bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> suffixes) {
  const std::string folded = lower(name);
  return std::ranges::any_of(suffixes, [&](std::string_view suffix) { return folded.ends_with(suffix); });
}

/// Formats that are refused count too: passing over them would lose part of a corpus in silence.
bool looks_like_data(std::string_view name) {
  if (ends_with_any(name, {".gz", ".zst", ".zstd", ".xz", ".bz2", ".lz4", ".zip"}))
    name = name.substr(0, name.rfind('.'));
  return ends_with_any(name, {".jsonl", ".json", ".ndjson", ".parquet"});
}

Input::Kind kind_of_file(const std::string& path) {
  // Opening tens of thousands of shards would take a parallel file system minutes.
  if (ends_with_any(path, {".parquet"})) return Input::Kind::parquet;
  if (ends_with_any(path, {".gz", ".zst", ".zstd"}) && !contains(base_name(path), ".parquet."))
    return Input::Kind::archive;
  const Packing packing = packing_of(File::to_read(path));
  if (packing == Packing::parquet) return Input::Kind::parquet;
  return packing == Packing::plain ? Input::Kind::plain : Input::Kind::archive;
}

class Finder {
 public:
  explicit Finder(std::string output) : output_(std::move(output)) {}

  void add(const std::string& name) {
    if (Path(name).exists()) return add_path(absolute(name));
    glob_t matches{};
    glob(name.c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &matches);
    Strings paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    globfree(&matches);
    if (paths.empty()) throw InputError(fmt("there is no file, folder or match for '{}'", printable(name)));
    std::ranges::sort(paths);
    for (const std::string& path : paths) add_path(absolute(path));
  }

  FoundInputs take() { return std::move(found_); }

 private:
  void add_path(const std::string& path) {
    if (!is_folder(path)) return add_file(path);
    Strings files;
    walked_.clear();
    Strings others;
    walk(Path(path), files, others);
    if (files.empty()) {
      throw InputError(
          fmt("{} holds no .jsonl, .ndjson or .json files, plain or compressed, and no .parquet files{}",
              path, others.empty() ? "" : "; it has " + printable(join_some(others, 5))));
    }
    std::ranges::move(others, std::back_inserter(found_.passed_over));
    std::ranges::sort(files);
    for (const std::string& file : files) {
      if (const std::string unpacked = file.substr(0, file.rfind('.'));
          std::ranges::binary_search(files, unpacked)) {
        throw InputError(
            fmt("{} and {} may hold the same documents; choose with a pattern, such as '{}/*.jsonl'",
                unpacked, file, Path(file).parent().str()));
      }
      add_file(file);
    }
  }

  void walk(const Path& folder, Strings& files, Strings& others) {
    // Links can lead to a folder twice.
    if (!walked_.insert(folder.resolved().str()).second) return;
    // An unreadable folder would otherwise pass for an empty one.
    File::to_read(folder.str());
    for (const Path& entry : folder.children()) {
      if (entry.str() == output_ || entry.str() == output_ + ".job") continue;
      const bool hidden = entry.name().starts_with('.');
      if (!hidden && is_folder(entry.str())) {
        walk(entry, files, others);
      } else if (!hidden && looks_like_data(entry.name())) {
        files.push_back(entry.str());
      } else if (!is_output(entry.str())) {
        others.push_back(entry.str());
      }
    }
  }

  /// An earlier run may have written Megatron's files among the inputs.
  bool is_output(std::string_view path) const {
    return path.starts_with(output_ + ".") &&
           (contains(path, ".partial/") ||
            ends_with_any(path, {".bin", ".idx", ".muster", ".blend", ".skipped.txt"}));
  }

  void refuse_unfinished_download(Path folder) {
    if (std::exchange(checked_folder_, folder.str()) == folder.str()) return;
    for (; folder.str() != "/"; folder = folder.parent()) {
      if (!(folder / fetch_folder_name).exists()) continue;
      throw InputError(
          fmt("the download into {} has not finished; run `muster data fetch` again, or remove {}",
              folder.str(), (folder / fetch_folder_name).str()));
    }
  }

  void add_file(const std::string& path) {
    refuse_unfinished_download(Path(path).parent());
    struct stat status{};
    if (stat(path.c_str(), &status) != 0)
      throw InputError("cannot read " + SystemError{errno, path}.message());
    if (!S_ISREG(status.st_mode)) throw InputError(path + " is not a regular file; save its content to one");
    const auto size = static_cast<uint64_t>(status.st_size);
    const Input input{.path = path,
                      .size = size,
                      .modified = (status.st_mtim.tv_sec * 1000000000) + status.st_mtim.tv_nsec,
                      .kind = kind_of_file(path),
                      .end = size};
    if (input.kind == Input::Kind::parquet) return add_parquet(input);
    found_.inputs.push_back(input);
  }

  /// Each thread unpacks a range of its own, as it would a small archive.
  void add_parquet(Input range) {
    constexpr uint64_t range_bytes = uint64_t{8} << 20;
    if (const std::string missing = missing_parquet_plugin(); !missing.empty())
      throw InputError(fmt("cannot read {}: {}", printable(range.path), missing));
    do {
      range.end = std::min(range.begin + range_bytes, range.size);
      found_.inputs.push_back(range);
      range.begin = range.end;
    } while (range.begin < range.size);
  }

  std::string output_;
  std::string checked_folder_;
  std::set<std::string> walked_;
  FoundInputs found_;
};

}  // namespace

FoundInputs find_inputs(const Strings& names, const std::string& output) {
  Finder finder(absolute(output));
  for (const std::string& name : names) finder.add(name);
  return finder.take();
}

uint64_t total_bytes(const Inputs& inputs) {
  uint64_t total = 0;
  for (const Input& input : inputs) total += input.end - input.begin;
  return total;
}

std::vector<Inputs> divide(const Inputs& inputs, size_t count) {
  const uint64_t share = std::max<uint64_t>((total_bytes(inputs) + count - 1) / count, 1);
  std::vector<Inputs> parts(count);
  uint64_t passed = 0;
  for (Input rest : inputs) {
    do {
      Input piece = rest;
      if (rest.kind != Input::Kind::archive)
        piece.end = std::min(rest.end, rest.begin + share - (passed % share));
      const uint64_t bytes = piece.end - piece.begin;
      parts[std::min((passed + (bytes / 2)) / share, count - 1)].push_back(piece);
      passed += bytes;
      rest.begin = piece.end;
    } while (rest.begin < rest.end);
  }
  std::erase_if(parts, [](const Inputs& part) { return part.empty(); });
  return parts;
}

}  // namespace muster::data
