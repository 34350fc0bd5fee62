#include <sys/stat.h>
#include <unistd.h>

#include "util/format.hpp"
#include "util/interrupt.hpp"
#include "workflows/data/output/mds_index.hpp"
#include "workflows/data/output/megatron.hpp"
#include "workflows/data/progress_bar.hpp"
#include "workflows/data/stored.hpp"
#include "workflows/data/verify.hpp"

namespace muster::data {
namespace {

void copy_with_progress(const File& source, const File& target, uint64_t offset, uint64_t earlier,
                        ProgressBar& bar) {
  constexpr uint64_t step = uint64_t{64} << 20;
  for (uint64_t size = source.size(), at = 0; at < size; at += step) {
    if (interrupted()) throw std::runtime_error("interrupted");
    target.copy_from(source, at, std::min(step, size - at), offset + at);
    bar.show(earlier + at);
  }
}

Strings merge_megatron(const std::vector<Dataset>& parts, const Path& folder) {
  IndexHeader whole{IndexHeader::read(File::to_read(parts.front().index().str())).id_width};
  uint64_t bytes = 0;
  for (const Dataset& part : parts) {
    const IndexHeader header = check_megatron_index(part);
    if (header.id_width != whole.id_width)
      throw InputError(fmt("{} and {} have ids of different types", parts.front().path, part.path));
    whole.sequences += header.sequences;
    whole.documents += header.documents;
    bytes += size_of(part.file("bin").str()).value_or(0);
  }
  ProgressBar bar("Merging", bytes);
  IndexWriter index((folder / "idx").str(), whole);
  const File ids = File::to_write((folder / "bin").str());
  ids.resize(0);
  for (const Dataset& part : parts) {
    const File part_index = File::to_read(part.index().str());
    const IndexHeader header = IndexHeader::read(part_index);
    for_each_number<uint64_t>(part_index, header.documents_at() + 8, header.documents,
                              [&](uint64_t end) { index.add_document(index.sequences() + end); });
    for_each_number<uint32_t>(part_index, IndexHeader::size, header.sequences,
                              [&](uint32_t length) { index.add_sequence(length); });
    copy_with_progress(File::to_read(part.file("bin").str()), ids, ids.size(), ids.size(), bar);
  }
  index.finish();
  ids.sync();
  return {"bin", "idx"};
}

Strings merge_mds(const std::vector<Dataset>& parts, const Path& folder) {
  std::vector<Shard> shards;
  Strings sources;
  uint64_t bytes = 0;
  for (const Dataset& part : parts) {
    for (Shard& shard : read_index(part.index())) {
      if (!shards.empty() && shard.columns != shards.front().columns)
        throw InputError(fmt("{} and {} have different columns", parts.front().path, part.path));
      sources.push_back(part.file(shard.stored_name()).str());
      const uint64_t size = shard.packed_name.empty() ? shard.bytes : shard.packed_bytes;
      if (size_of(sources.back()) != size)
        throw std::runtime_error(
            fmt("{} is missing, or does not have the {} bytes of its index", sources.back(), size));
      bytes += size;
      const std::string name = shard_name(shards.size());
      if (!shard.packed_name.empty())
        shard.packed_name = name + std::string(after(base_name(shard.packed_name), ".mds"));
      shard.name = name;
      shards.push_back(std::move(shard));
    }
  }
  ProgressBar bar("Merging", bytes);
  Strings names;
  uint64_t done = 0;
  for (size_t i = 0; i < shards.size(); ++i) {
    const Path target = folder / names.emplace_back(shards[i].stored_name());
    const File source = File::to_read(sources[i]);
    remove_tree(target);
    // Shards are never changed in place, so a second name is as good as a copy.
    if (link(Path(sources[i]).resolved().str().c_str(), target.str().c_str()) != 0) {
      const File copy = File::to_write(target.str());
      copy_with_progress(source, copy, 0, done, bar);
      copy.sync();
    }
    done += source.size();
  }
  replace_file(folder / names.emplace_back("index.json"), index_text(shards));
  return names;
}

/// Keeps the tokenizer if all the parts name one of the same size.
Record record_of(const std::vector<Dataset>& parts) {
  Record merged;
  uint64_t digest = 0;
  bool all_known = true;
  for (const Dataset& part : parts) {
    struct stat status{};
    stat(part.index().str().c_str(), &status);
    digest = digest_of(fmt("{} {} {} {}\n", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                           absolute(part.path)),
                       digest);
    const auto record = read_record(part.record());
    all_known = all_known && record && record->vocabulary > 0;
    if (!record || record->vocabulary == 0) continue;
    if (merged.vocabulary > 0 && merged.vocabulary != record->vocabulary)
      throw InputError(fmt("{} and the parts before it were made with different tokenizers", part.path));
    merged.tokenizer = record->tokenizer;
    merged.vocabulary = record->vocabulary;
    merged.position.counts += record->position.counts;
  }
  if (!all_known) merged = {};
  merged.recipe = fmt("{:016x}", digest);
  return merged;
}

}  // namespace

Dataset merge(const Strings& names, const std::string& output, bool overwrite) {
  std::vector<Dataset> parts;
  for (const std::string& name : names) {
    for (Dataset& part : find_datasets(name)) {
      if (absolute(part.path) != absolute(output)) {
        parts.push_back(std::move(part));
      } else if (!is_folder(name) || part.layout == DatasetFormat::mds) {
        throw InputError(fmt("{} cannot be both a part and the result", output));
      }
    }
  }
  if (parts.empty()) throw InputError("there are no parts to merge");
  for (const Dataset& part : parts) {
    if (part.layout != parts.front().layout)
      throw InputError(fmt("{} and {} are of different formats", parts.front().path, part.path));
  }
  Dataset whole{parts.front().layout, output};
  const Record record = record_of(parts);
  if (!overwrite && whole.finished(record.recipe)) return whole;
  OutputWorkspace workspace(whole, record, overwrite);
  if (workspace.record().files.empty()) {
    workspace.seal(record.position, (whole.layout == DatasetFormat::megatron ? merge_megatron : merge_mds)(
                                        parts, workspace.folder()));
  }
  workspace.publish();
  return whole;
}

}  // namespace muster::data
