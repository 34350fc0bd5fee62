#include "workflows/data/input/documents.hpp"

#include <simdjson.h>

#include "util/format.hpp"
#include "workflows/data/buffer.hpp"
#include "workflows/data/files.hpp"

namespace muster::data {
namespace {

using simdjson::SUCCESS;
using simdjson::dom::element;

/// Of a repeated key the last counts, as in Python.
std::optional<element> member(element parent, std::string_view key) {
  std::optional<element> found;
  simdjson::dom::object object;
  if (parent.get(object) != SUCCESS) return found;
  for (const auto each : object) {
    if (each.key == key) found = each.value;
  }
  return found;
}

bool holds(element parent, std::string_view field, std::string_view wanted) {
  if (const auto value = member(parent, field)) {
    std::string_view text;
    return value->get(text) == SUCCESS ? text == wanted : simdjson::minify(*value) == wanted;
  }
  const auto inner = contains(field, ".") ? member(parent, before(field, ".")) : std::nullopt;
  return inner && holds(*inner, after(field, "."), wanted);
}

/// Python writes and reads NaN, Infinity and numbers of any size, which simdjson refuses. Here they become
/// null.
std::string without_odd_numbers(std::string_view line) {
  std::string plain;
  while (!line.empty()) {
    size_t end = std::max<size_t>(line.find_first_of("\",:[]{} \t"), 1);
    if (line.front() == '"') {
      for (end = 1; end < line.size() && line[end] != '"';) end += line[end] == '\\' ? 2 : 1;
      ++end;
    }
    const std::string_view token = line.substr(0, end);
    const bool large = token.size() > 18 && parse_number(token);
    plain += large || token == "NaN" || token == "Infinity" || token == "-Infinity" ? "null" : token;
    line.remove_prefix(token.size());
  }
  return plain;
}

std::string explain(simdjson::error_code error, std::string_view line) {
  if (error == simdjson::UTF8_ERROR) return "the line is not UTF-8";
  if (error == simdjson::STRING_ERROR) return "a string has a bad escape, or half of a surrogate pair";
  if (error == simdjson::DEPTH_ERROR) return "the line is nested too deeply";
  if (line == "{" || line == "[")
    return "this JSON is spread over several lines; `jq -c` puts each document on one line";
  return fmt("the line is not one JSON object: {}", printable(line.substr(0, 200), 60));
}

}  // namespace

bool is_utf8_text(std::string_view text) { return simdjson::validate_utf8(text.data(), text.size()); }

struct DocumentReader::Parser {
  simdjson::dom::parser parser;
  simdjson::dom::document document;

  simdjson::error_code parse(std::string_view line, bool padded, element& root) {
    // Spare capacity is what pads the strings.
    const size_t wanted = line.size() + ByteBuffer::padding;
    if (document.capacity() < wanted && document.allocate(wanted + (wanted / 4)) != SUCCESS)
      throw std::bad_alloc();
    const auto error = parser.parse_into_document(document, line.data(), line.size(), !padded).get(root);
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    return error;
  }
};

DocumentReader::DocumentReader(const DocumentFilter& selection)
    : selection_(selection), parser_(std::make_unique<Parser>()) {}

DocumentReader::~DocumentReader() = default;

DocumentReader::ParsedLine DocumentReader::reject(std::string problem) {
  problem_ = std::move(problem);
  return ParsedLine::bad;
}

DocumentReader::ParsedLine DocumentReader::read(std::string_view line) {
  // Not trim(): NULs are what a crash leaves in a file, and no blank line.
  line = without_bom(line);
  line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
  if (line.empty()) return ParsedLine::blank;
  // What a giant document took is given back.
  if (parser_->document.capacity() > (line.size() * 2) + (size_t{8} << 20))
    parser_ = std::make_unique<Parser>();

  element root;
  if (const auto error = parser_->parse(line, true, root); error != SUCCESS) {
    if (parser_->parse(without_odd_numbers(line), false, root) != SUCCESS)
      return reject(explain(error, line));
  }
  simdjson::dom::object object;
  if (root.get(object) != SUCCESS) return reject(explain(SUCCESS, line));
  for (const DropRule& rule : selection_.drops) {
    if (holds(root, rule.field, rule.value)) return ParsedLine::dropped;
  }

  const auto value = member(root, selection_.key);
  if (!value) {
    Strings keys;
    for (const auto each : object) keys.push_back(printable(each.key, 40));
    return reject(fmt("there is no key \"{}\"; --json-key can name one of: {}", printable(selection_.key),
                      join_some(keys, 8)));
  }
  texts_.clear();
  const auto take = [&](element text) { return text.get(texts_.emplace_back()) == SUCCESS; };
  bool sound = true;
  if (simdjson::dom::array list; selection_.lists && value->get(list) == SUCCESS) {
    for (const element item : list) sound = take(item) && sound;
  } else {
    sound = take(*value);
  }
  return sound ? ParsedLine::document : reject(fmt("\"{}\" is not a string", printable(selection_.key)));
}

}  // namespace muster::data
