// The content of a plain, gzip or zstd file, from its start.
#pragma once

#include <memory>
#include <string>

#include "workflows/data/files.hpp"

namespace muster::data {

enum class Packing : uint8_t { plain, gzip, zstd, parquet };

/// By its first bytes. Throws InputError, saying how to convert it, for other formats that it knows.
Packing packing_of(const File& file);

class Unpacker {
 public:
  static std::unique_ptr<Unpacker> open(const std::string& path);
  virtual ~Unpacker() = default;

  /// Less than `count` only at the end of the content, or where the file is damaged.
  virtual size_t read(char* into, size_t count) = 0;
  /// What was wrong with the file, or "".
  const std::string& damage() const { return damage_; }
  /// How much of the file has been taken.
  uint64_t consumed() const { return consumed_; }

 protected:
  explicit Unpacker(File file) : file_(std::move(file)) {}
  /// The next bytes of the file; none at its end.
  std::string_view refill();

  File file_;
  uint64_t consumed_ = 0;
  std::string damage_;

 private:
  std::string block_;
};

}  // namespace muster::data
