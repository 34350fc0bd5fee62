#include "health/parsers/file_set.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "health/parsers/sosreport.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

/// Checkpoints, documents and packages are zip files too.
bool only_happens_to_be_an_archive(std::string_view path) {
  constexpr std::array endings{".pt",   ".pth",  ".ckpt", ".bin", ".distcp", ".nemo", ".npz",
                               ".docx", ".xlsx", ".pptx", ".odt", ".ods",    ".jar",  ".whl"};
  return std::ranges::any_of(endings, [&](const char* ending) { return path.ends_with(ending); });
}

}  // namespace

void FileSet::add(const std::string& path, const TextInput::Opener& open) {
  if (const std::string_view folder = sosreport_proved_by(path); !folder.empty()) sosreports_.emplace(folder);
  if (is_sosreport_clutter(path)) return;
  constexpr size_t most_files = 100'000;
  if (files_.size() >= most_files) throw InputError(fmt("there are more than {} files to read", most_files));
  FileRead file{.path = path};
  bool is_empty = false;
  try {
    const std::unique_ptr<TextInput> input = open();
    if (input->is_archive()) {
      if (only_happens_to_be_an_archive(path))
        throw OtherKindOfFile(input->name() + ": its kind is not recognised");
      return add_archive(*input);
    }
    is_empty = trim(input->head()).empty();
    if (base_name(path) == "hostname") file.first_line = printable(before(input->head(), "\n"), 255);
    file.evidence = read_evidence(*input, path);
  } catch (const OtherKindOfFile& error) {
    file.outcome = FileRead::Outcome::other_kind;
    file.error = before(error.what(), "; muster reads");
  } catch (const InputError& error) {
    file.outcome = is_empty ? FileRead::Outcome::empty : FileRead::Outcome::damaged;
    file.error = error.what();
  }
  files_.push_back(std::move(file));
}

void FileSet::add_archive(TextInput& archive) {
  archive.each_file([this](const std::string& name, const TextInput::Opener& open) { add(name, open); });
}

std::vector<FileRead> FileSet::finish() {
  std::vector<FileRead> finished;
  std::map<std::string_view, std::vector<FileRead>> by_sosreport;
  for (const std::string& folder : sosreports_) by_sosreport[folder];
  for (FileRead& file : files_) {
    // The nearest folder above it that is a sosreport.
    auto found = by_sosreport.end();
    for (size_t end = file.path.find('/'); end != std::string::npos; end = file.path.find('/', end + 1)) {
      const auto folder = by_sosreport.find(std::string_view(file.path).substr(0, end + 1));
      if (folder != by_sosreport.end()) found = folder;
    }
    (found == by_sosreport.end() ? finished : found->second).push_back(std::move(file));
  }
  for (auto& [folder, files] : by_sosreport)
    finished.push_back({.path = std::string(folder), .evidence = read_sosreport(folder, std::move(files))});
  return finished;
}

}  // namespace muster::health
