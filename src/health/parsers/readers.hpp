// One reader for each kind of file that read_evidence() knows. Each throws InputError, whose message is
// completed with the file's name.
#pragma once

#include <memory>
#include <string_view>

#include "health/parsers/evidence.hpp"
#include "util/input/text_input.hpp"

namespace muster::health {

/// Reads a benchmark's log line by line.
class TrialLogReader {
 public:
  virtual ~TrialLogReader() = default;
  virtual void take(std::string_view line) = 0;
  virtual std::vector<Trial> finish() = 0;
};

bool is_nvidia_smi_xml(std::string_view head);
Observations read_nvidia_smi_xml(std::string_view text);
/// Whether the line is what nvidia-smi prints in place of a report, or of one GPU's part of it.
bool is_smi_complaint(std::string_view line);
bool is_nvidia_smi_text(std::string_view head);
Observations read_nvidia_smi_text(std::string_view text);
bool is_nvlink_status(std::string_view head);
Observations read_nvlink_status(std::string_view text);
bool is_ibstat(std::string_view head);
Observations read_ibstat(std::string_view text);
bool is_dcgm(std::string_view head);
Observations read_dcgm(std::string_view text);
/// One reading for each warning, since each has a meaning of its own.
void add_dcgm_readings(Part& part, const std::string& test, const std::string& status,
                       const Strings& warnings);
bool is_saved_run(std::string_view head);
Evidence read_saved_run(TextInput& input);
Evidence read_saved_run(std::string_view text);
bool is_nccl_tests_log(std::string_view head);
std::unique_ptr<TrialLogReader> nccl_tests_reader();
bool is_nccl_tests_json(std::string_view head);
Evidence read_nccl_tests_json(std::string_view content);
bool is_mscclpp_log(std::string_view head);
std::unique_ptr<TrialLogReader> mscclpp_reader();

}  // namespace muster::health
