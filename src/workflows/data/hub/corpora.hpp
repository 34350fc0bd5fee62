// The corpora that muster knows by name, and where their repositories keep each split.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace muster::data {

struct CorpusLayout {
  std::string_view corpus;
  std::string_view repository;
  std::string_view split;
  /// The folder to list, and which of the paths under it are the split's.
  std::string_view folder;
  std::string_view pattern;
};

/// The ways in which repositories lay that split out, the default repository's first. None if the name is not
/// a known corpus; throws InputError if it has no such split. An empty `split` is "train".
std::vector<CorpusLayout> layouts_of(std::string_view corpus, const std::string& split);

/// "c4, fineweb-edu, slimpajama".
std::string corpus_names();

}  // namespace muster::data
