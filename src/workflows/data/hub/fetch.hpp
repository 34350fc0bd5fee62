// Datasets and tokenizers, by name.
#pragma once

#include "workflows/data/hub/download.hpp"

namespace muster::data {

struct FetchOptions {
  /// A corpus of corpora.hpp, or a repository's id.
  std::string name;
  bool tokenizer = false;
  std::string folder;
  std::string revision = "main";
  /// With a name: the repository to take it from instead, and which of its splits (by default "train").
  std::string mirror;
  std::string split;
  /// Patterns for paths, in which "*" also matches slashes.
  Strings include;
  /// Only the first files by name; zero for all.
  size_t limit = 0;
  bool list_only = false;
  DownloadOptions download;
};

struct Fetched {
  Repository repository;
  std::string folder;
  std::vector<RemoteFile> files;
  size_t already = 0;
  bool list_only = false;
};

Fetched fetch(const FetchOptions& options);

/// A path as it is. For a name on the Hub, the folder in the cache, which is filled on first use.
std::string locate_tokenizer(const std::string& name);
/// Copies the files that muster reads of a tokenizer into a folder.
void copy_tokenizer(const std::string& path, const Path& folder);

}  // namespace muster::data
