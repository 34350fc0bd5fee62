#include "parsers.hpp"

#include <unistd.h>

#include "cluster/slurm/nodes.hpp"
#include "config/cluster_file.hpp"
#include "config/host_file.hpp"
#include "config/nhc.hpp"
#include "config/profile_file.hpp"
#include "gguf_trial.hpp"
#include "health/check/check.hpp"
#include "health/check/topology.hpp"
#include "health/diagnose/diagnose.hpp"
#include "health/history/journal.hpp"
#include "health/history/run_records.hpp"
#include "health/parsers/job/test_results.hpp"
#include "health/parsers/recorder/recorder_dump.hpp"
#include "health/parsers/storage/fio_job.hpp"
#include "health/repair/incidents.hpp"
#include "health/report/report.hpp"
#include "health/rules/job/diagnosis.hpp"
#include "mcp/read_only.hpp"
#include "mcp/server.hpp"
#include "mcp/texts.hpp"
#include "model/frames.hpp"
#include "model/journal_file.hpp"
#include "model/rank_survey.hpp"
#include "model/records.hpp"
#include "probe/ranks/connections.hpp"
#include "probe/ranks/numbering.hpp"
#include "probe/ranks/stacks.hpp"
#include "trees.hpp"
#include "util/base64.hpp"
#include "util/byte_size.hpp"
#include "util/clock.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/http/address.hpp"
#include "workflows/data/input/chunks.hpp"
#include "workflows/data/input/documents.hpp"
#include "workflows/data/tokenizer/encoder.hpp"
#include "workflows/data/verify.hpp"
#include "workflows/llm/completion.hpp"
#include "workflows/llm/llama_server.hpp"
#include "workflows/provision/address_range.hpp"
#include "workflows/provision/provision.hpp"
#include "workflows/suite/plan.hpp"
#include "workflows/train/plan.hpp"
#include "workflows/train/recipe.hpp"
#include "workflows/tune/amd_tables.hpp"

namespace muster::fuzz {
namespace {

void report(const Run& run) {
  Output nowhere([](std::string_view /*text*/) {});
  health::write_text(run, {}, nowhere);
  health::write_json(run, nowhere);
}

void evidence(const Input& input) {
  report(health::judge_files({input.path}, {.standards = {.known = config::builtin_profiles()}}));
}

/// A run's records, and then each node's after a line `@`.
void history(const Input& input) {
  Run run;
  try {
    run = health::decode_run(before(input.bytes, "@\n"));
    for (std::string_view rest = after(input.bytes, "@\n"); !rest.empty(); rest = after(rest, "@\n"))
      run.nodes.push_back(health::decode_node(before(rest, "@\n")));
  } catch (const std::runtime_error& error) {
    throw InputError(error.what());
  }
  report(run);
}

/// The records of the journal of a node called n1, before they are compressed.
void journal(const Input& input) {
  std::string text = fmt("{}1:0:", journal_mark);
  append_base64_lines(text, health::pack(input.bytes).bytes);
  std::erase(text, '\n');
  const Expected<health::Journal> read = health::read_journal(text, "n1");
  if (!read) throw InputError(read.error());
  health::History merged(":memory:");
  merged.database().transaction([&] { health::merge_journal(merged, *read); });
  health::incidents(merged, {});
  health::journal_text(health::journal_of(merged, "n1", health::JournalForm::note),
                       health::JournalForm::note);
}

void report_diagnosis(const JobEvidence& job) {
  Run run;
  health::add_diagnosis(run, health::diagnose(job));
  report(run);
}

/// The dumps of ranks 0, 1 and so on, parted by a line `@`.
void recorder_dumps(const Input& input) {
  JobEvidence job;
  for (std::string_view rest = input.bytes; !rest.empty(); rest = after(rest, "\n@\n")) {
    Expected<RecorderDump> dump = health::read_recorder_dump(before(rest, "\n@\n"), 64);
    if (!dump) throw InputError(dump.error());
    dump->rank = static_cast<int>(job.dumps.size());
    job.dumps.push_back(std::move(*dump));
  }
  report_diagnosis(job);
}

void job_file(const Input& input) {
  JobEvidence job;
  health::read_job_files({input.path}, job);
  report_diagnosis(job);
}

void nhc(const Input& input) {
  Profile profile;
  config::NhcFile(input.path).amend("gpu1", profile);
}

void cluster(const Input& input) {
  config::load_cluster(input.path);
  provision::load_platform(input.path);
}

void suite_file(const Input& input) {
  static const auto hosts = suite::assumed_hosts(config::load_profile("nd-gb200-v6"), {"a", "b"});
  const suite::Suite read = suite::read_suite(input.path, "");
  Output nowhere([](std::string_view /*text*/) {});
  suite::write_plan({read, select_hosts(read, hosts), "RUN", Backend::none}, false, nowhere);
}

void recipe(const Input& input) {
  train::make_plan(train::load_recipe(input.path, {"profile=nd-h100-v5"}), {.asks_scheduler = false});
}

void test_results(const Input& input) {
  input.bytes.starts_with('<') ? health::read_junit(input.path) : health::read_test_log(input.path);
}

void channel(const Input& input) {
  FrameReader().feed(input.bytes, [](const Frame& frame) {
    if (const auto request = decode_request(frame.payload)) encode_request(*request);
    if (auto observed = decode_observations(frame.payload))
      Observations(*observed).merge(std::move(*observed));
  });
}

/// What a node says of its ranks, and what its probe reads to say that.
void ranks(const Input& input) {
  if (const auto survey = decode_rank_survey(input.bytes); survey && !decode_rank_survey(encode(*survey)))
    throw std::logic_error("a survey that was read could not be read again");
  probe::parse_stacks(input.bytes, 7);
  probe::parse_tcp_sockets(input.bytes);
  probe::kind_of_program(probe::parse_process_stat(input.bytes), input.bytes);
  probe::JobEnvironment(input.bytes).job();
}

bool takes(Parser parser, const Input& input) try {
  parser(input);
  return true;
} catch (const InputError&) {
  return false;
}

void values(const Input& input) {
  parse_duration(input.bytes);
  parse_iso_time(input.bytes);
  parse_byte_size(input.bytes);
  provision::AddressRange::parse(input.bytes);
  mcp::lines_of(input.bytes);
  decode_base64(input.bytes);
  tune::parse_profiles(input.bytes);
  tune::rows_under(input.bytes, "OD_SCLK:");
  tune::declared_range(input.bytes, "SCLK:");
  llm::EventReader events;
  events.feed(input.bytes, 1);
  events.finish(2);
  const auto command = split(input.bytes, ' ');
  std::ignore = mcp::is_read_only({command.begin(), command.end()});
  names_loopback(input.bytes);
  // These refuse by throwing, which must not keep the input from the others.
  for (const Parser parser :
       std::initializer_list<Parser>{[](const Input& each) { parse_listen_address(each.bytes, 1).text(); },
                                     [](const Input& each) { llm::parse_devices(each.bytes); },
                                     [](const Input& each) { llm::parse_gpus(each.bytes); },
                                     [](const Input& each) { cluster::parse_sinfo(each.bytes); },
                                     [](const Input& each) { fold_names(expand_names(each.bytes)); }}) {
    takes(parser, input);
  }
}

void fio_job(const Input& input) {
  const auto stages = health::storage::parse_job_file(input.bytes, "job");
  health::storage::footprint_of(stages);
  for (const health::storage::Stage& stage : stages)
    health::storage::text_of(health::storage::layout_of(stage));
}

void corpus(const Input& input) {
  const data::DocumentFilter selection{.drops = {{"meta.set", "books"}}, .lists = true};
  data::DocumentReader reader(selection);
  data::ArchiveStream stream(input.path, 0);
  data::Chunk chunk;
  for (bool more = true; more;) {
    more = stream.read(chunk);
    for (const std::string_view line : split(chunk.lines, '\n')) reader.read(line);
  }
}

void megatron_index(const Input& input) {
  const std::string prefix = input.path + "-set";
  rename(input.path.c_str(), (prefix + ".idx").c_str());
  FileWriter tokens(prefix + ".bin");
  tokens.write(std::string(12, '\1'));
  tokens.commit();
  data::verify({prefix}, {.vocabulary = 300});
}

void mcp_message(const Input& input) {
  static mcp::Server server({});
  mcp::Peer peer;
  // Tools run only in Reply::later, which is dropped.
  for (const std::string_view line : split(input.bytes, '\n')) server.receive(line, peer);
}

}  // namespace

Parser parser_named(const std::string& name) {
  static const std::map<std::string, Parser> parsers{
      {"gpu-reports", evidence},
      {"smi-table", evidence},
      {"smi-csv", evidence},
      {"smi-topology", evidence},
      {"dcgm-table", evidence},
      {"gpu-burn", evidence},
      {"nvbandwidth", evidence},
      {"amd-smi-text", evidence},
      {"amd-smi-table", evidence},
      {"rocm-smi-text", evidence},
      {"ibv-devinfo", evidence},
      {"mlxlink", evidence},
      {"perftest", evidence},
      {"iblinkinfo", evidence},
      {"archives", evidence},
      {"logs", evidence},
      {"collectives", evidence},
      {"fio", evidence},
      {"saved-run", evidence},
      {"recorder-dump", recorder_dumps},
      {"job-files", job_file},
      {"topology", [](const Input& input) { health::topology_of({}, {input.path}); }},
      {"host-file", [](const Input& input) { config::read_host_file(input.path); }},
      {"nhc", nhc},
      {"profile", [](const Input& input) { config::load_profile(input.path); }},
      {"cluster", cluster},
      {"suite", suite_file},
      {"recipe", recipe},
      {"test-results", test_results},
      {"channel", channel},
      {"ranks", ranks},
      {"values", values},
      {"fio-job", fio_job},
      {"gguf", [](const Input& input) { llm::plan_bytes(input.bytes); }},
      {"tokenizer",
       [](const Input& input) { data::encode_text(data::load_tokenizer(input.path), "ab é́ 12 <|e|>\n"); }},
      {"corpus", corpus},
      {"megatron-index", megatron_index},
      {"mds", mds_tree},
      {"history", history},
      {"journal", journal},
      {"sysfs", machine_tree},
      {"tuning", tuning_tree},
      {"mcp", mcp_message}};
  return parsers.at(name);
}

bool try_parser(Parser parser, std::string_view bytes, const std::string& folder) {
  const Input input{bytes, folder + "/input.yaml"};
  FILE* const file = fopen(input.path.c_str(), "we");
  if (file == nullptr || !write_all(fileno(file), bytes))
    throw std::runtime_error("cannot write " + input.path);
  fclose(file);
  return takes(parser, input);
}

}  // namespace muster::fuzz
