#include "workflows/data/hub/corpora.hpp"

#include <array>

#include "util/error.hpp"
#include "util/format.hpp"
#include "util/text.hpp"

namespace muster::data {
namespace {

constexpr std::string_view fineweb_edu = "HuggingFaceFW/fineweb-edu";
/// The original has been gone since February 2026. This copy in Parquet is the one that others moved to.
constexpr std::string_view slimpajama_copy = "gmongaras/SlimPajama-627B_Reupload";
constexpr std::string_view slimpajama_original = "cerebras/SlimPajama-627B";

constexpr std::array<CorpusLayout, 12> corpus_layouts{{
    {"c4", "allenai/c4", "train", "en", "en/c4-train.*"},
    {"c4", "allenai/c4", "validation", "en", "en/c4-validation.*"},
    {"fineweb-edu", fineweb_edu, "train", "data", "*.parquet"},
    {"fineweb-edu", fineweb_edu, "sample-10BT", "sample/10BT", "*.parquet"},
    {"fineweb-edu", fineweb_edu, "sample-100BT", "sample/100BT", "*.parquet"},
    {"fineweb-edu", fineweb_edu, "sample-350BT", "sample/350BT", "*.parquet"},
    {"slimpajama", slimpajama_copy, "train", "data", "data/train-*"},
    {"slimpajama", slimpajama_copy, "validation", "data", "data/validation-*"},
    {"slimpajama", slimpajama_copy, "test", "data", "data/test-*"},
    // Other copies keep the original's folders.
    {"slimpajama", slimpajama_original, "train", "train", "*"},
    {"slimpajama", slimpajama_original, "validation", "validation", "*"},
    {"slimpajama", slimpajama_original, "test", "test", "*"},
}};

}  // namespace

std::vector<CorpusLayout> layouts_of(std::string_view corpus, const std::string& split) {
  std::vector<CorpusLayout> found;
  Strings splits;
  for (const CorpusLayout& each : corpus_layouts) {
    if (!equal_ignoring_case(each.corpus, corpus)) continue;
    if (equal_ignoring_case(each.split, split.empty() ? "train" : split)) found.push_back(each);
    if (!contains(splits, each.split)) splits.emplace_back(each.split);
  }
  if (found.empty() && !splits.empty())
    throw InputError(fmt("--split cannot be '{}'{}", printable(split), suggestion(split, splits)));
  return found;
}

std::string corpus_names() {
  Strings names;
  for (const CorpusLayout& each : corpus_layouts) {
    if (!contains(names, each.corpus)) names.emplace_back(each.corpus);
  }
  return join(names, ", ");
}

}  // namespace muster::data
