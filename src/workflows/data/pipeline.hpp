// Runs a corpus through many threads into one sink, in the order of its lines.
//
// Every thread does every job: it reads a chunk, makes its batch, and writes whichever batches have found
// their place. A batch finds its place when all before it are made, so the output is the same for any number
// of threads. Those that are made early wait in memory, within a budget.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "util/clock.hpp"
#include "workflows/data/batch.hpp"
#include "workflows/data/input/parquet.hpp"
#include "workflows/data/output/sink.hpp"

namespace muster::data {

class Pipeline {
 public:
  struct Stages {
    /// Called once by each thread.
    std::function<BatchMaker()> new_maker;
    /// Called in order, with the place just before the batch. It may throw, and may add to `listed`.
    std::function<void(const Batch&, Position&)> on_bad_lines;
    Sink& sink;
    /// Says which columns of Parquet are read.
    const DocumentFilter& selection;
  };

  /// Starts the threads.
  Pipeline(const Inputs& inputs, const Position& start, size_t threads, Stages stages);
  ~Pipeline();

  /// True once the threads have ended: all is written, or they were stopped or failed.
  bool wait(Seconds timeout);
  void stop();
  /// All before this has been written.
  Position written() const;
  /// Throws what made a thread fail, if any did.
  void check() const;

 private:
  struct Task {
    Batch batch;
    /// After its chunk: the offset in the input's range, and how much of the range's bytes that took.
    uint64_t offset = 0;
    uint64_t consumed = 0;
    bool ends_input = false;
    bool made = false;
    bool written = false;
    Counts before;
    Position after;
  };
  using Tasks = std::deque<std::unique_ptr<Task>>;

  /// An input that has been begun, with its tasks that have no place yet.
  struct Source {
    size_t input = 0;
    uint64_t offset = 0;
    /// Threads share a plain file, and take turns at a stream.
    std::shared_ptr<File> file;
    std::unique_ptr<ChunkStream> stream;
    bool busy = false;
    bool exhausted = false;
    Tasks tasks;
  };
  using Lock = std::unique_lock<std::mutex>;

  void work();
  Source* choose_source(size_t last_input);
  Source* begin_source();
  std::unique_ptr<ChunkStream> open_stream(const Input& input, uint64_t offset);
  Task& read(Source& source, Chunk& chunk, Lock& lock);
  void place_tasks();
  void write_next(Lock& lock);

  const Inputs& inputs_;
  Stages stages_;
  ParquetOpener parquet_;
  size_t budget_;
  size_t most_tasks_of_first_;

  mutable std::mutex mutex_;
  std::condition_variable work_changed_;
  std::condition_variable thread_ended_;
  size_t next_input_;
  std::list<Source> sources_;
  /// Tasks that have their place, in order, and those of them that no thread has begun to write.
  Tasks placed_;
  std::deque<Task*> unwritten_;
  Tasks spare_;
  /// The memory of the batches that are made and not yet written.
  size_t held_ = 0;
  Position place_;
  /// Of the inputs before that of `place_`.
  uint64_t bytes_passed_ = 0;
  Position written_;
  bool stopping_ = false;
  std::exception_ptr failure_;
  size_t running_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace muster::data
