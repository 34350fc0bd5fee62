#include "health/accept/folder.hpp"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "health/history/run_records.hpp"
#include "util/folders.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/json.hpp"
#include "util/json_writer.hpp"

namespace muster::health::acceptance {
namespace {

constexpr size_t largest_state = size_t{256} << 20;
constexpr size_t largest_run = size_t{4} << 30;

Stage stage_named(const std::string& name) {
  if (const auto stage = parse_enum<Stage>(name)) return *stage;
  throw InputError(fmt("'{}' is no stage", printable(name, 80)));
}

/// A line for the run and one for each node, in the history's encoding.
void write_run(const Run& run, Output& out) {
  out << encode_run(run) << "\n";
  for (const Node& node : run.nodes) out << encode_node(node) << "\n";
}

Run read_run(const Path& file, size_t nodes) try {
  const Result<std::string> text = read_file(file.str(), largest_run);
  if (!text) throw InputError(text.error().message());
  const std::vector<std::string_view> lines = split(*text, '\n');
  if (lines.size() != nodes + 2 || !lines.back().empty())
    throw InputError(file.str() + " has been cut short");
  Run run = decode_run(lines[0]);
  for (size_t line = 1; line <= nodes; ++line) run.nodes.push_back(decode_node(lines[line]));
  return run;
} catch (const InputError&) {
  throw;
} catch (const std::runtime_error&) {
  throw InputError(file.str() + " is damaged");
}

void write_attempt(const Attempt& attempt, JsonWriter& json) {
  json.field("stage", name_of(attempt.stage));
  json.field("round", attempt.round);
  json.field("interrupted", attempt.interrupted);
  json.field("repeat", attempt.is_repeat);
  json.field("nodes", attempt.run.nodes.size());
  json.field("partners", attempt.partners);
  json.objects("criteria", attempt.criteria, [&](const Criterion& criterion) {
    json.field("what", criterion.what);
    json.field("limit", criterion.limit);
    json.field("source", criterion.source);
  });
}

/// Without its run.
Attempt read_attempt(const Json& source) {
  Attempt attempt{.stage = stage_named(text_in(source, "stage")),
                  .round = integer_in(source, "round"),
                  .interrupted = member(source, "interrupted") == true,
                  .is_repeat = member(source, "repeat") == true,
                  .partners = texts_in(source, "partners")};
  for (const Json& one : elements(source, "criteria"))
    attempt.criteria.push_back({string_in(one, "what"), string_in(one, "limit"), string_in(one, "source")});
  return attempt;
}

void write_round(const Round& round, JsonWriter& json) {
  json.field("number", round.number);
  json.field("finished", round.finished);
  json.field("nodes", Strings(round.nodes.begin(), round.nodes.end()));
  json.key("repeats").array([&] {
    for (const Stage stage : round.repeats) json.value(name_of(stage));
  });
}

Round read_round(const Json& source) {
  const Strings nodes = texts_in(source, "nodes");
  Round round{.number = integer_in(source, "number"),
              .nodes = {nodes.begin(), nodes.end()},
              .finished = member(source, "finished") == true};
  for (const std::string& name : texts_in(source, "repeats")) round.repeats.insert(stage_named(name));
  return round;
}

void write_repairs(const std::string& node, const NodePast& past, JsonWriter& json) {
  json.field("node", node);
  json.field("hardware_changes", past.hardware_changes);
  json.objects("repairs", past.repairs, [&](const RecordedRepair& repair) {
    json.field("time", repair.time);
    json.field("detail", repair.detail);
  });
}

NodePast read_repairs(const Json& source) {
  NodePast past;
  for (const Json& time : elements(source, "hardware_changes"))
    past.hardware_changes.push_back(number_of(time));
  for (const Json& repair : elements(source, "repairs"))
    past.repairs.push_back({.time = number_in(repair, "time"), .detail = text_in(repair, "detail")});
  return past;
}

}  // namespace

Path Folder::file_of(size_t position, Stage stage) const {
  return path_ / "runs" / fmt("{:03}-{}", position + 1, name_of(stage));
}

void Folder::refuse_other_files() const {
  if (state().exists()) return;
  for (const Path& file : path_.children()) {
    if (file.name() == "lock" || file.name().ends_with(".part")) continue;
    throw InputError(fmt("{} holds {} but no acceptance; give --into a new or empty folder",
                         printable(path_.str()), printable(file.name())));
  }
}

void Folder::claim() {
  refuse_other_files();
  make_folder(path_);
  const Path file = path_ / "lock";
  lock_ = Fd(open(file.str().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock_) throw InputError("cannot write " + SystemError{errno, file.str()}.message());
  if (!take_lock(lock_.get()))
    throw InputError(fmt("another `muster accept` is running in {}", printable(path_.str())));
}

Record Folder::load() const {
  refuse_other_files();
  if (!state().exists()) return {};
  try {
    const Result<std::string> text = read_file(state().str(), largest_state);
    if (!text) throw InputError(text.error().message());
    const Json root = parse_json_object(*text);
    if (const double format = number_in(root, "format"); format != Record::format)
      throw InputError(fmt("it is of format {}, and this muster reads format {}", format, Record::format));
    Record record{.id = text_in(root, "id"),
                  .nodes = texts_in(root, "nodes"),
                  .round = read_round(member(root, "round"))};
    if (record.nodes.empty()) throw InputError("it lists no nodes");
    for (const Json& source : elements(root, "attempts")) {
      Attempt attempt = read_attempt(source);
      attempt.run = read_run(file_of(record.attempts.size(), attempt.stage),
                             static_cast<size_t>(integer_in(source, "nodes")));
      record.attempts.push_back(std::move(attempt));
    }
    for (const Json& source : elements(root, "repairs"))
      record.repairs[text_in(source, "node")] = read_repairs(source);
    return record;
  } catch (const InputError& error) {
    throw InputError(fmt("cannot go on from {}: {}; restore the folder, or start afresh with another --into",
                         printable(state().str()), printable(error.what())));
  }
}

void Folder::save(const Record& record, size_t new_attempts) const {
  for (size_t at = record.attempts.size() - new_attempts; at < record.attempts.size(); ++at) {
    const Attempt& attempt = record.attempts[at];
    write_file(file_of(at, attempt.stage), [&](Output& out) { write_run(attempt.run, out); });
  }
  write_file(state(), [&](Output& out) {
    JsonWriter json(out);
    json.object([&] {
      json.field("format", Record::format);
      json.field("id", record.id);
      json.field("nodes", record.nodes);
      json.key("round").object([&] { write_round(record.round, json); });
      json.objects("attempts", record.attempts, [&](const Attempt& one) { write_attempt(one, json); });
      json.objects("repairs", record.repairs,
                   [&](const auto& entry) { write_repairs(entry.first, entry.second, json); });
    });
    out << "\n";
  });
}

}  // namespace muster::health::acceptance
