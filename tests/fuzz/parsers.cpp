#include "parsers.hpp"

#include <unistd.h>

#include "base/base64.hpp"
#include "base/byte_size.hpp"
#include "base/clock.hpp"
#include "base/format.hpp"
#include "base/host_list.hpp"
#include "data/input/chunks.hpp"
#include "data/input/documents.hpp"
#include "data/tokenizer/encoder.hpp"
#include "data/verify.hpp"
#include "fleet/slurm_nodes.hpp"
#include "formats/cluster_file.hpp"
#include "formats/fio_job.hpp"
#include "formats/host_file.hpp"
#include "formats/nhc.hpp"
#include "formats/profile_file.hpp"
#include "formats/test_results.hpp"
#include "gguf_trial.hpp"
#include "history/run_records.hpp"
#include "http/address.hpp"
#include "inspect/inspect.hpp"
#include "inspect/topology.hpp"
#include "llm/completion.hpp"
#include "llm/llama_server.hpp"
#include "mcp/read_only.hpp"
#include "mcp/server.hpp"
#include "mcp/texts.hpp"
#include "model/frames.hpp"
#include "model/records.hpp"
#include "provision/address_range.hpp"
#include "provision/provision.hpp"
#include "report/report.hpp"
#include "suite/plan.hpp"
#include "train/plan.hpp"
#include "train/recipe.hpp"
#include "trees.hpp"
#include "tune/amd_tables.hpp"

namespace muster::fuzz {
namespace {

void report(const Run& run) {
  Output nowhere([](std::string_view /*text*/) {});
  write_text(run, {}, nowhere);
  write_json(run, nowhere);
}

void evidence(const Input& input) {
  report(judge_files({input.path}, {.standards = {.known = builtin_profiles()}}));
}

/// A run's records, and then each node's after a line `@`.
void history(const Input& input) {
  Run run;
  try {
    run = decode_run(before(input.bytes, "@\n"));
    for (std::string_view rest = after(input.bytes, "@\n"); !rest.empty(); rest = after(rest, "@\n"))
      run.nodes.push_back(decode_node(before(rest, "@\n")));
  } catch (const std::runtime_error& error) {
    throw InputError(error.what());
  }
  report(run);
}

void nhc(const Input& input) {
  Profile profile;
  NhcFile(input.path).amend("gpu1", profile);
}

void cluster(const Input& input) {
  load_cluster(input.path);
  provision::load_platform(input.path);
}

void suite_file(const Input& input) {
  static const auto hosts = suite::assumed_hosts(load_profile("nd-gb200-v6"), {"a", "b"});
  const suite::Suite read = suite::read_suite(input.path, "");
  Output nowhere([](std::string_view /*text*/) {});
  suite::write_plan({read, line_up(read, hosts), "RUN", ""}, false, nowhere);
}

void recipe(const Input& input) {
  train::make_plan(train::load_recipe(input.path, {"profile=nd-h100-v5"}), "", "");
}

void test_results(const Input& input) {
  input.bytes.starts_with('<') ? read_junit(input.path) : read_test_log(input.path);
}

void channel(const Input& input) {
  FrameReader().feed(input.bytes, [](const Frame& frame) {
    if (const auto request = decode_request(frame.payload)) encode(*request);
    if (auto observed = decode_observations(frame.payload))
      Observations(*observed).merge(std::move(*observed));
  });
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
  mcp::read_only_objection({command.begin(), command.end()});
  names_loopback(input.bytes);
  // These refuse by throwing, which must not keep the input from the others.
  for (const Parser parser :
       std::initializer_list<Parser>{[](const Input& each) { parse_listen_address(each.bytes, 1).text(); },
                                     [](const Input& each) { llm::parse_devices(each.bytes); },
                                     [](const Input& each) { llm::parse_gpus(each.bytes); },
                                     [](const Input& each) { parse_sinfo(each.bytes); },
                                     [](const Input& each) { fold_names(expand_names(each.bytes)); }}) {
    takes(parser, input);
  }
}

void fio_job(const Input& input) {
  const auto stages = storage::parse_job_file(input.bytes, "job");
  storage::footprint_of(stages);
  for (const storage::Stage& stage : stages) storage::text_of(storage::layout_of(stage));
}

void corpus(const Input& input) {
  const data::Selection selection{.drops = {{"meta.set", "books"}}, .lists = true};
  data::DocumentReader reader(selection);
  data::ChunkStream stream(input.path, 0);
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
      {"logs", evidence},
      {"collectives", evidence},
      {"fio", evidence},
      {"saved-run", evidence},
      {"topology", [](const Input& input) { topology_of({}, {input.path}); }},
      {"host-file", [](const Input& input) { read_host_file(input.path); }},
      {"nhc", nhc},
      {"profile", [](const Input& input) { load_profile(input.path); }},
      {"cluster", cluster},
      {"suite", suite_file},
      {"recipe", recipe},
      {"test-results", test_results},
      {"channel", channel},
      {"values", values},
      {"fio-job", fio_job},
      {"gguf", [](const Input& input) { llm::plan_bytes(input.bytes); }},
      {"tokenizer",
       [](const Input& input) { data::encode_text(data::load_tokenizer(input.path), "ab é́ 12 <|e|>\n"); }},
      {"corpus", corpus},
      {"megatron-index", megatron_index},
      {"mds", mds_tree},
      {"history", history},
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
