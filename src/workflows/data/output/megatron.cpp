#include "workflows/data/output/megatron.hpp"

#include "util/format.hpp"
#include "workflows/data/output/shared_file.hpp"
#include "workflows/data/output/sink.hpp"

namespace muster::data {
namespace {

using namespace std::literals;

/// With the version, 1.
constexpr std::string_view magic = "MMIDIDX\0\0\1\0\0\0\0\0\0\0"sv;
constexpr char uint16_code = 8;
constexpr char int32_code = 4;

/// The lengths are kept as they come, since the index cannot be laid out before their number is known.
class MegatronSink final : public Sink {
 public:
  MegatronSink(Path folder, size_t id_width, const Counts& done)
      : folder_(std::move(folder)),
        id_width_(id_width),
        ids_(reopen("bin", done.tokens * id_width)),
        lengths_(reopen("lengths", entries(done) * sizeof(uint32_t))) {}

  void write(const Counts& before, std::string_view ids, std::span<const uint32_t> lengths) override {
    shared_ids_.write(before.tokens * id_width_, ids);
    lengths_.write(entries(before) * sizeof(uint32_t), bytes_of(lengths.data(), lengths.size()));
  }

  void sync() override {
    ids_.sync();
    lengths_.sync();
  }

  Strings finish(const Counts& total) override {
    IndexWriter index((folder_ / "idx").str(), {id_width_, total.sequences, total.documents});
    for_each_number<uint32_t>(lengths_, 0, entries(total), [&](uint32_t length) {
      length == 0 ? index.add_document(index.sequences()) : index.add_sequence(length);
    });
    index.finish();
    ids_.resize(total.tokens * id_width_);
    ids_.sync();
    return {"bin", "idx"};
  }

 private:
  static uint64_t entries(const Counts& counts) { return counts.sequences + counts.documents; }
  File reopen(std::string_view name, uint64_t size) const {
    File file = File::to_write((folder_ / name).str());
    file.rewind_to(size);
    return file;
  }

  Path folder_;
  size_t id_width_;
  File ids_;
  File lengths_;
  SharedFile shared_ids_{ids_};
};

}  // namespace

IndexHeader IndexHeader::read(const File& index) {
  const auto fail = [&](std::string_view problem) {
    throw std::runtime_error(fmt("{} {}", index.path(), problem));
  };
  const std::string head = index.read(0, size);
  if (head.size() < size || !head.starts_with(magic))
    fail("does not start with the header of a Megatron index");
  const char code = head[magic.size()];
  if (code != uint16_code && code != int32_code)
    fail(fmt("has the type code {}; token ids are uint16 (8) or int32 (4)", static_cast<int>(code)));
  const IndexHeader header{code == uint16_code ? size_t{2} : size_t{4}, load<uint64_t>(&head[18]),
                           load<uint64_t>(&head[26]) - 1};
  const uint64_t bytes = index.size();
  if (header.sequences > bytes || header.documents > bytes ||
      header.documents_at() + ((header.documents + 1) * 8) != bytes) {
    fail(fmt("has {} bytes, which does not fit its {} sequences and {} documents", bytes, header.sequences,
             header.documents));
  }
  return header;
}

void IndexHeader::write(const File& index) const {
  const uint64_t entries = documents + 1;
  index.write(0, fmt("{}{}{}{}", magic, id_width == 2 ? uint16_code : int32_code, bytes_of(&sequences),
                     bytes_of(&entries)));
}

IndexWriter::IndexWriter(const std::string& path, const IndexHeader& header)
    : file_(File::to_write(path)),
      id_width_(header.id_width),
      lengths_{IndexHeader::size},
      offsets_{header.offsets_at()},
      documents_{header.documents_at()} {
  file_.resize(0);
  header.write(file_);
  add_document(0);
}

void IndexWriter::add_sequence(uint32_t length) {
  append(lengths_, length);
  append(offsets_, bytes_);
  bytes_ += length * id_width_;
  ++sequences_;
}

void IndexWriter::flush(IndexTable& table) {
  file_.write(table.offset, table.pending);
  table.offset += table.pending.size();
  table.pending.clear();
}

void IndexWriter::finish() {
  for (IndexTable* table : {&lengths_, &offsets_, &documents_}) flush(*table);
  file_.sync();
}

std::unique_ptr<Sink> megatron_sink(const Path& folder, size_t id_width, const Counts& done) {
  return std::make_unique<MegatronSink>(folder, id_width, done);
}

}  // namespace muster::data
