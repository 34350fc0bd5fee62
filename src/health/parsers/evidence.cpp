#include "health/parsers/evidence.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "health/parsers/job/job_output.hpp"
#include "health/parsers/line_sources.hpp"
#include "health/parsers/machine_text.hpp"
#include "health/parsers/readers.hpp"
#include "health/parsers/report_merge.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"

namespace muster::health {
namespace {

constexpr size_t nccl_json_limit = size_t{32} << 20;

constexpr std::string_view known_kinds =
    "muster reads nvidia-smi (its table, -q, --query-gpu, topo -m, nvlink -s), kernel logs (dmesg, "
    "journalctl, "
    "syslog), dcgmi diag, gpu-burn, nvbandwidth, rocm-smi, amd-smi, ibstat, ibstatus, ibv_devinfo, mlxlink, "
    "iblinkinfo, ib_write_bw and its siblings, nccl-tests, rccl-tests, MSCCL++'s bench_collective, fio, logs "
    "of "
    "training jobs, its own JSON runs, and archives of these";

/// Pictures, documents, programs and arrays, by the bytes that they start with.
bool is_other_binary_format(std::string_view head) {
  constexpr std::array signatures{"\x89PNG", "\xFF\xD8\xFF",  "GIF8",      "RIFF",    "%PDF",
                                  "\177ELF", "SQLite format", "\x93NUMPY", "\x89HDF", "PAR1",
                                  "GGUF",    "\x80\x02",      "\x80\x04",  "\x80\x05"};
  return std::ranges::any_of(signatures, [&](std::string_view start) { return head.starts_with(start); });
}

bool is_binary(std::string_view head) {
  const std::string_view start = head.substr(0, 4096);
  const auto is_control = [](char c) { return static_cast<unsigned char>(c) < '\b'; };
  return static_cast<size_t>(std::ranges::count_if(start, is_control)) * 100 > start.size();
}

/// Reads a file in one pass: takes off each line's label, and hands the line to its machine and to the
/// readers of jobs.
class FileReader {
 public:
  FileReader(TextInput& input, const std::string& path)
      : path_(path),
        file_name_(path == "-" ? "stdin" : input.name()),
        binary_(is_binary(input.head())),
        sources_(input.head()) {
    for (std::string_view block = input.next_lines(); !block.empty(); block = input.next_lines())
      take_block(block);
  }

  Evidence finish() {
    Evidence evidence;
    bool understood = job_.found();
    Strings errors;
    for (auto& [source, machine] : machines_) {
      const bool is_last = &machine == latest_;
      MachineRead read = machine.text.finish(job_.found(), is_last ? std::string_view(unfinished_) : "");
      understood = understood || !read.nodes.empty() || read.fabric;
      for (const std::string& error : read.errors)
        errors.push_back(source.empty() ? error : source + ": " + error);
      add_machine(source, machine.is_host, std::move(read), evidence);
    }
    if (!understood) refuse(errors);
    job_.finish(path_, evidence);
    // Jobs often print nvidia-smi's table as they start.
    if (evidence.training || !evidence.fabric.trials.empty()) {
      for (Node& node : evidence.nodes) excuse_brief_reports(node.observed);
    }
    return evidence;
  }

 private:
  struct SourceText {
    MachineText text;
    bool is_host = false;
  };

  void take_block(std::string_view block) {
    // A job may stamp its steps as dmesg does, and only parsing tells those lines from the kernel's.
    const bool may_skip_parsing = !job_.found() && memmem(block.data(), block.size(), "loss", 4) == nullptr;
    while (!block.empty()) {
      const size_t end = block.find('\n');
      const std::string_view line = block.substr(0, end);
      const std::string_view text = may_skip_parsing && take_plain_kernel_line(line) ? line : take_line(line);
      if (end == std::string_view::npos) {
        unfinished_ = text;
        break;
      }
      block.remove_prefix(end + 1);
    }
    for (auto& [source, machine] : machines_) machine.text.scan();
    job_.read_block();
  }

  bool take_plain_kernel_line(std::string_view line) {
    if (!after_plain_line_ || !latest_->text.take_if_like_previous(line)) return false;
    ++line_number_;
    job_.take("");
    return true;
  }

  /// Gives the line without its label.
  std::string_view take_line(std::string_view line) {
    const SourcedLine sourced = sources_.split_off(line);
    if (latest_ == nullptr || sourced.source != latest_source_) {
      if (machines_.size() > most_hosts)
        throw InputError(fmt("it has lines of more than {} hosts", most_hosts));
      latest_source_ = sourced.source;
      latest_ = &machines_[latest_source_];
      latest_->is_host = sourced.is_host;
    }
    after_plain_line_ = !line.empty() && sourced.text.size() == line.size();
    std::string_view text = sourced.text;
    switch (latest_->text.take(text, ++line_number_)) {
      case MachineText::LineKind::log:
        job_.take("");
        break;
      case MachineText::LineKind::job_message:
        job_.take(text);
        break;
      case MachineText::LineKind::other:
        job_.take(line);
        break;
    }
    return sourced.text;
  }

  /// A host's label is the name that the user knows it by; a task's or a pod's is only a last resort.
  void name_nodes(const std::string& source, bool is_host, MachineRead& read) const {
    if (!source.empty() && is_host && read.nodes.size() == 1) read.nodes[0].name.clear();
    for (Node& node : read.nodes) {
      if (!node.name.empty()) continue;
      if (!source.empty()) {
        node.name = printable(source, 4096);
      } else if (read.has_reports) {
        node.name = file_name_;
      }
    }
  }

  void add_machine(const std::string& source, bool is_host, MachineRead read, Evidence& evidence) const {
    const bool has_nothing = read.nodes.empty() && !read.fabric;
    if (read.fabric) evidence.topologies.push_back(std::move(*read.fabric));
    // A machine that was asked, and gave nothing that can be judged, has not passed.
    if (!source.empty() && has_nothing && read.errors.empty() && !job_.found())
      read.errors.push_back("nothing in its output can be judged" +
                            (read.unread.empty() ? "" : ": " + read.unread));
    if (!read.errors.empty() && read.nodes.empty()) read.nodes.emplace_back();
    name_nodes(source, is_host, read);
    for (const std::string& error : read.errors)
      read.nodes.back().observed.add_gap("host.file", GapReason::failed, error);
    if (!read.unread.empty() && read.errors.empty()) {
      evidence.findings.push_back({.check = "host.file",
                                   .status = Status::skip,
                                   .cause = name_of(GapReason::unavailable),
                                   .component = printable(source),
                                   .message = read.unread,
                                   .source = file_name_});
    }
    for (Node& node : read.nodes) {
      // `clush -b` gives like output of several hosts once.
      const bool is_list = is_host && !source.empty() && source.find_first_of("[,") != std::string::npos;
      for (const std::string& name : is_list ? expand_names(source) : Strings{node.name})
        evidence.nodes.push_back({.name = name, .observed = node.observed});
    }
  }

  [[noreturn]] void refuse(const Strings& errors) const {
    if (!errors.empty()) throw InputError(join_some(errors, 3));
    if (binary_)
      throw InputError(
          "its kind is not recognised, and it is not text; it may be damaged. If it is UTF-16 without a byte "
          "order mark, convert it with iconv");
    throw OtherKindOfFile(fmt("its kind is not recognised; {}", known_kinds));
  }

  std::string path_;
  std::string file_name_;
  bool binary_;
  /// The previous line had no label.
  bool after_plain_line_ = false;
  LineSources sources_;
  JobOutput job_;
  /// By label; "" has the lines without one.
  std::map<std::string, SourceText> machines_;
  SourceText* latest_ = nullptr;
  std::string latest_source_;
  size_t line_number_ = 0;
  /// The last line, if it lacks its newline.
  std::string unfinished_;
};

Evidence detect_and_read(TextInput& input, const std::string& path) {
  const std::string_view head = input.head();
  if (trim(head).empty()) throw InputError("it is empty");
  if (is_other_binary_format(head)) throw OtherKindOfFile(fmt("its kind is not recognised; {}", known_kinds));
  if (is_saved_run(head)) return read_saved_run(input);
  if (is_nccl_tests_json(head)) return read_nccl_tests_json(input.read_all(nccl_json_limit));
  return FileReader(input, path).finish();
}

}  // namespace

Evidence read_evidence(const std::string& path) {
  TextInput input(path);
  return read_evidence(input, path);
}

Evidence read_evidence(TextInput& input, const std::string& path) {
  try {
    return detect_and_read(input, path);
  } catch (const OtherKindOfFile& error) {
    throw OtherKindOfFile(fmt("{}: {}", input.name(), error.what()));
  } catch (const InputError& error) {
    if (std::string_view(error.what()).starts_with(input.name() + " ")) throw;
    throw InputError(fmt("{}: {}", input.name(), error.what()));
  }
}

}  // namespace muster::health
