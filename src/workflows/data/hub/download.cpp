#include "workflows/data/hub/download.hpp"

#include <openssl/evp.h>

#include <future>

#include "util/format.hpp"
#include "util/http/loaded.hpp"
#include "util/interrupt.hpp"
#include "workflows/data/files.hpp"
#include "workflows/data/input/inputs.hpp"
#include "workflows/data/progress_bar.hpp"

namespace muster::data {
namespace {

class Checksum {
 public:
  explicit Checksum(const RemoteFile& file) : file_(file) { restart(); }

  void restart() {
    const bool by_git = file_.checksum.size() == 40;
    const EVP_MD* const kind =
        (by_git ? MUSTER_LOADED(libcrypto(), EVP_sha1) : MUSTER_LOADED(libcrypto(), EVP_sha256))();
    if (!context_ || MUSTER_LOADED(libcrypto(), EVP_DigestInit_ex)(context_.get(), kind, nullptr) != 1)
      throw std::runtime_error("libcrypto cannot compute the download's checksum");
    if (by_git) add(fmt("blob {}{}", file_.size, '\0'));
    bytes_ = 0;
  }

  void add(std::string_view bytes) {
    update_(context_.get(), bytes.data(), bytes.size());
    bytes_ += bytes.size();
  }
  void add(const File& content) {
    for (std::string block; !(block = content.read(bytes_, size_t{1} << 20)).empty();) add(block);
  }
  uint64_t bytes() const { return bytes_; }

  /// Ends the sum.
  bool matches() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> sum{};
    unsigned length = 0;
    MUSTER_LOADED(libcrypto(), EVP_DigestFinal_ex)(context_.get(), sum.data(), &length);
    std::string text;
    for (unsigned i = 0; i < length; ++i) text += fmt("{:02x}", sum[i]);
    return text == file_.checksum;
  }

 private:
  const RemoteFile& file_;
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{MUSTER_LOADED(libcrypto(), EVP_MD_CTX_new)(),
                                                              MUSTER_LOADED(libcrypto(), EVP_MD_CTX_free)};
  decltype(EVP_DigestUpdate)* update_ = MUSTER_LOADED(libcrypto(), EVP_DigestUpdate);
  uint64_t bytes_ = 0;
};

/// Calls `work` with each file, on several threads. The first failure ends it once the files in hand are
/// done.
void for_each_file(const std::vector<RemoteFile>& files, size_t threads, const std::string& activity,
                   const std::function<void(const RemoteFile&, std::atomic<uint64_t>&)>& work) {
  uint64_t total = 0;
  for (const RemoteFile& file : files) total += file.size;
  ProgressBar bar(activity, total);
  std::atomic<size_t> next{0};
  std::atomic<size_t> finished{0};
  std::atomic<uint64_t> bytes{0};
  const auto take_files = [&] {
    try {
      for (size_t index = next++; index < files.size() && !interrupted(); index = next++, ++finished)
        work(files[index], bytes);
    } catch (...) {
      next = files.size();
      throw;
    }
  };
  std::vector<std::future<void>> workers;
  while (workers.size() < std::min(threads, files.size()))
    workers.push_back(std::async(std::launch::async, take_files));
  for (const auto& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready)
      bar.show(bytes, fmt("{} of {} files", finished.load(), files.size()));
  }
  for (auto& worker : workers) worker.get();
  if (finished < files.size()) throw std::runtime_error("interrupted; run the same command again to resume");
}

/// Adds what is missing to `partial`. False if the whole then has another checksum.
bool complete(HubClient& hub, const std::string& url, const RemoteFile& file, const File& partial,
              std::atomic<uint64_t>& progress) {
  Checksum sum(file);
  sum.add(partial);
  progress += sum.bytes();
  const auto restart = [&] {
    progress -= sum.bytes();
    sum.restart();
    partial.resize(0);
  };
  bool reply_begins = true;
  const auto offset = [&] {
    reply_begins = true;
    return sum.bytes();
  };
  const auto take = [&](const HttpResponse& head, std::string_view bytes) {
    // A server may ignore the range, and send it all.
    if (std::exchange(reply_begins, false) && head.status != 206) restart();
    if (sum.bytes() + bytes.size() > file.size)
      throw std::runtime_error(
          fmt("{} is longer than the {} bytes that are listed", printable(file.path), file.size));
    partial.write(sum.bytes(), bytes);
    sum.add(bytes);
    progress += bytes.size();
    return true;
  };
  thread_local HttpClient http;
  if (sum.bytes() < file.size) hub.get(http, url, file.path, offset, take);
  if (sum.matches()) return true;
  restart();
  return false;
}

std::vector<RemoteFile> missing_files(const std::vector<RemoteFile>& files, const Path& folder,
                                      const DownloadOptions& options) {
  std::mutex mutex;
  std::vector<RemoteFile> missing;
  for_each_file(
      files, options.connections, "Checking", [&](const RemoteFile& file, std::atomic<uint64_t>& progress) {
        const Path target = folder / file.path;
        Checksum sum(file);
        const bool same_size = size_of(target.str()) == file.size;
        if (same_size) sum.add(File::to_read(target.str()));
        progress += file.size;
        if (same_size && sum.matches()) return;
        if (target.exists() && !options.overwrite)
          throw InputError(
              fmt("{} exists, and differs from the repository's; replace it with --overwrite", target.str()));
        const std::scoped_lock lock(mutex);
        missing.push_back(file);
      });
  std::ranges::sort(missing, {}, &RemoteFile::path);
  return missing;
}

}  // namespace

size_t download(HubClient& hub, const Repository& repository, const std::vector<RemoteFile>& files,
                const Path& folder, const DownloadOptions& options) {
  const std::vector<RemoteFile> missing = missing_files(files, folder, options);
  const Path work = folder / fetch_folder_name;
  if (missing.empty() && !work.exists()) return files.size();
  make_folders(work);
  File lock = lock_file(work / "lock", folder.str());
  for_each_file(
      missing, options.connections, "Fetching", [&](const RemoteFile& file, std::atomic<uint64_t>& progress) {
        const File partial =
            File::to_write(fmt("{}/{:016x}-{}", work.str(), digest_of(file.path), file.checksum));
        // What an earlier run left may be damaged, so one wrong checksum earns a fresh start.
        for (int tries = 1; !complete(hub, hub.address_of(repository, file), file, partial, progress);
             ++tries) {
          if (tries == 2)
            throw std::runtime_error(
                printable(file.path) +
                " arrived twice with a wrong checksum; try again later, or check any proxy on the way");
        }
        partial.sync();
        make_folders((folder / file.path).parent());
        move_file(Path(partial.path()), folder / file.path);
      });
  lock = File();
  remove_tree(work);
  return files.size() - missing.size();
}

}  // namespace muster::data
