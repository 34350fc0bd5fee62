#include "workflows/data/hub/fetch.hpp"

#include <fnmatch.h>

#include "util/format.hpp"
#include "util/random.hpp"
#include "workflows/data/files.hpp"
#include "workflows/data/hub/corpora.hpp"
#include "workflows/data/input/parquet.hpp"
#include "workflows/data/progress_bar.hpp"

namespace muster::data {
namespace {

/// With config.json, `transformers` too can load the folder.
const Strings tokenizer_files{"tokenizer.json",    "tokenizer_config.json",   "vocab.json", "merges.txt",
                              "added_tokens.json", "special_tokens_map.json", "config.json"};

std::vector<CorpusLayout> known_layouts(const FetchOptions& options) {
  std::vector<CorpusLayout> layouts = layouts_of(options.tokenizer ? "" : options.name, options.split);
  if (layouts.empty() && (!options.split.empty() || !options.mirror.empty())) {
    throw InputError(
        fmt("--split and --repo apply only to {}; choose another repository's files with --include",
            corpus_names()));
  }
  return layouts;
}

bool matches(const std::string& pattern, const std::string& path) {
  return fnmatch(pattern.c_str(), path.c_str(), 0) == 0 || path.starts_with(pattern + "/") ||
         (pattern.ends_with('/') && path.starts_with(pattern));
}

/// The deepest folder that holds all that the patterns can match, so that no more than that is listed.
std::string common_folder(const Strings& patterns) {
  if (patterns.empty()) return "";
  std::string_view common =
      std::string_view(patterns.front()).substr(0, patterns.front().find_first_of("*?[\\"));
  for (const std::string& pattern : patterns)
    common = {common.begin(), std::ranges::mismatch(common, pattern).in1};
  return std::string(common.substr(0, contains(common, "/") ? common.rfind('/') : 0));
}

/// A second copy of a corpus beside the first would give `tokenize` every document twice.
void refuse_other_layouts(const std::vector<CorpusLayout>& layouts, const CorpusLayout& chosen,
                          const FetchOptions& options) {
  for (const CorpusLayout& other : layouts) {
    const Path folder = Path(options.folder) / other.folder;
    if (options.list_only || other.folder == chosen.folder || folder.children().empty()) continue;
    throw InputError(fmt("{} seems to hold {} from another repository; remove it, or choose another -o",
                         printable(folder.str()), other.corpus));
  }
}

/// The files of the first layout that the repository has.
std::vector<RemoteFile> list_split(HubClient& hub, const Repository& repository,
                                   const std::vector<CorpusLayout>& layouts, const FetchOptions& options) {
  for (const CorpusLayout& layout : layouts) {
    std::vector<RemoteFile> files;
    try {
      files = hub.list(repository, std::string(layout.folder), true);
    } catch (const NotOnTheHub&) {
      if (options.mirror.empty() || &layout == &layouts.back()) throw;
    }
    std::erase_if(files,
                  [&](const RemoteFile& file) { return !matches(std::string(layout.pattern), file.path); });
    if (files.empty()) continue;
    refuse_other_layouts(layouts, layout, options);
    return files;
  }
  return {};
}

std::vector<RemoteFile> choose_files(HubClient& hub, const Repository& repository,
                                     const FetchOptions& options, const std::vector<CorpusLayout>& layouts) {
  // Patterns alone choose from the whole repository, whatever the default split.
  const bool by_split = !layouts.empty() && (!options.split.empty() || options.include.empty());
  std::vector<RemoteFile> files =
      by_split ? list_split(hub, repository, layouts, options)
               : hub.list(repository, common_folder(options.include), !options.tokenizer);
  std::erase_if(files, [&](const RemoteFile& file) {
    if (options.tokenizer) return !contains(tokenizer_files, file.path);
    const auto wanted = [&](const std::string& pattern) { return matches(pattern, file.path); };
    if (!options.include.empty()) return std::ranges::none_of(options.include, wanted);
    // A sample is of the data, not of what describes it.
    return options.limit > 0 &&
           (file.path.starts_with('.') || file.path.ends_with(".md") || file.path.ends_with(".py") ||
            file.path.starts_with("LICENSE") || file.path == "dataset_infos.json");
  });
  const auto is_vocabulary = [](const RemoteFile& file) {
    return file.path == "tokenizer.json" || file.path == "vocab.json";
  };
  if (options.tokenizer && std::ranges::none_of(files, is_vocabulary))
    throw InputError(repository.id + " has neither tokenizer.json nor vocab.json");
  if (files.empty())
    throw InputError(repository.id + " has no such files; --list shows the files that it has");
  if (options.limit > 0 && !options.tokenizer) files.resize(std::min(files.size(), options.limit));
  return files;
}

/// Before a download of hours, rather than after it.
void warn_if_unreadable(const std::vector<RemoteFile>& files) {
  if (std::ranges::none_of(files, [](const RemoteFile& file) { return file.path.ends_with(".parquet"); }))
    return;
  if (const std::string missing = missing_parquet_plugin(); !missing.empty())
    notice("this muster cannot tokenize these files: " + missing);
}

Path cache_folder() {
  if (const std::string own = environment("MUSTER_HOME"); !own.empty()) return Path(own);
  if (const std::string cache = environment("XDG_CACHE_HOME"); !cache.empty()) return Path(cache) / "muster";
  if (const std::string home = environment("HOME"); !home.empty()) return Path(home) / ".cache/muster";
  throw InputError("neither MUSTER_HOME nor HOME is set; give the tokenizer as a path");
}

}  // namespace

Fetched fetch(const FetchOptions& options) {
  const std::vector<CorpusLayout> layouts = known_layouts(options);
  std::string id = options.mirror;
  if (id.empty()) id = layouts.empty() ? options.name : layouts.front().repository;
  if (!Repository::is_id(id))
    throw InputError(
        fmt("'{}' is not {}, or a repository's id such as allenai/c4", printable(id), corpus_names()));

  HubClient hub(options.download.retries);
  Fetched fetched{.folder = options.folder, .list_only = options.list_only};
  try {
    fetched.repository = hub.pin({!options.tokenizer, id, options.revision});
    fetched.files = choose_files(hub, fetched.repository, options, layouts);
    if (options.list_only) return fetched;
    warn_if_unreadable(fetched.files);
    fetched.already =
        download(hub, fetched.repository, fetched.files, Path(options.folder), options.download);
  } catch (const NotOnTheHub& error) {
    if (layouts.empty() || !options.mirror.empty() || options.revision != "main")
      throw InputError(error.what());
    throw InputError(
        fmt("{}\nThe repository {} seems to be gone. Name a mirror that you trust:\n"
            "muster data fetch {} --repo OWNER/NAME -o DIR",
            error.what(), id, layouts.front().corpus));
  }
  return fetched;
}

std::string locate_tokenizer(const std::string& name) {
  if (Path(name).exists()) return name;
  if (!Repository::is_id(name) || name.ends_with(".json"))
    throw InputError(fmt("there is no tokenizer at '{}', and it is not a name on the Hub", printable(name)));
  const Path folder = cache_folder() / "tokenizers" / url_encode(name, false);
  if (folder.exists()) return folder.str();
  // Several commands may be doing this at once; the first to finish provides the folder.
  const Path own(fmt("{}.{}.part", folder.str(), random_hex(8)));
  try {
    fetch({.name = name, .tokenizer = true, .folder = own.str()});
    move_file(own, folder);
  } catch (...) {
    remove_tree(own);
    if (!folder.exists()) throw;
  }
  return folder.str();
}

void copy_tokenizer(const std::string& path, const Path& folder) {
  const Path source = is_folder(path) ? Path(path) : Path(path).parent();
  const bool one_file = !is_folder(path) && base_name(path) != "vocab.json";
  make_folders(folder);
  for (const std::string& name : tokenizer_files) {
    const bool whole = name == "tokenizer.json" && !is_folder(path);
    const auto content = read_file(whole ? path : (source / name).str(), size_t{256} << 20);
    content && (one_file || !whole) ? replace_file(folder / name, *content) : remove_tree(folder / name);
  }
}

}  // namespace muster::data
