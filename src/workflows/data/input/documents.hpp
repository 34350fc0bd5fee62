// The text of one line of JSON Lines.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "util/text.hpp"

namespace muster::data {

/// Drops the documents that have `value` at the dotted `field`.
struct DropRule {
  std::string field;
  std::string value;
};

struct DocumentFilter {
  std::string key = "text";
  std::vector<DropRule> drops;
  /// Whether the text may be a list of strings.
  bool lists = false;
};

bool is_utf8_text(std::string_view text);

class DocumentReader {
 public:
  enum class ParsedLine : uint8_t { blank, document, dropped, bad };

  explicit DocumentReader(const DocumentFilter& selection);
  ~DocumentReader();

  /// The line must be padded like a Buffer.
  ParsedLine read(std::string_view line);
  /// Of a document: valid UTF-8, padded like a Buffer, and good until the next line is read.
  const std::vector<std::string_view>& texts() const { return texts_; }
  /// Of a bad line.
  const std::string& problem() const { return problem_; }

 private:
  struct Parser;

  ParsedLine reject(std::string problem);

  const DocumentFilter& selection_;
  std::unique_ptr<Parser> parser_;
  std::vector<std::string_view> texts_;
  std::string problem_;
};

}  // namespace muster::data
