#include "workflows/data/pipeline.hpp"

namespace muster::data {
namespace {

constexpr size_t budget_per_thread = size_t{56} << 20;
/// The tokens of an archive up to this size fit one thread's budget.
constexpr uint64_t small_archive = uint64_t{32} << 20;

}  // namespace

Pipeline::Pipeline(const Inputs& inputs, const Position& start, size_t threads, Stages stages)
    : inputs_(inputs),
      stages_(std::move(stages)),
      parquet_(stages_.selection),
      budget_(threads * budget_per_thread),
      most_tasks_of_first_(threads * 2),
      next_input_(start.input),
      place_(start),
      written_(start) {
  for (size_t input = 0; input < start.input; ++input)
    bytes_passed_ += inputs[input].end - inputs[input].begin;
  const Lock lock(mutex_);
  try {
    for (; running_ < threads; ++running_) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {
    // Fewer threads give the same output.
    if (running_ == 0) throw;
  }
}

Pipeline::~Pipeline() { stop(); }

bool Pipeline::wait(Seconds timeout) {
  Lock lock(mutex_);
  return thread_ended_.wait_for(lock, timeout, [&] { return running_ == 0; });
}

void Pipeline::stop() {
  const Lock lock(mutex_);
  stopping_ = true;
  work_changed_.notify_all();
}

Position Pipeline::written() const {
  const Lock lock(mutex_);
  return written_;
}

void Pipeline::check() const {
  const Lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void Pipeline::work() {
  Lock lock(mutex_, std::defer_lock);
  try {
    BatchMaker maker = stages_.new_maker();
    Chunk chunk;
    size_t last_input = SIZE_MAX;
    lock.lock();
    while (!stopping_ && written_.input < inputs_.size()) {
      if (!unwritten_.empty()) {
        write_next(lock);
      } else if (Source* const source = choose_source(last_input)) {
        last_input = source->input;
        Task& task = read(*source, chunk, lock);
        maker.make(chunk, task.batch);
        lock.lock();
        task.made = true;
        held_ += task.batch.memory();
        if (!stopping_) place_tasks();
      } else {
        work_changed_.wait(lock);
      }
    }
    lock.unlock();
  } catch (...) {
    if (!lock) lock.lock();
    if (!failure_) failure_ = std::current_exception();
    stopping_ = true;
  }
  if (!lock) lock.lock();
  --running_;
  work_changed_.notify_all();
  thread_ended_.notify_all();
}

Pipeline::Source* Pipeline::choose_source(size_t last_input) {
  const auto available = [](const Source& source) { return !source.busy && !source.exhausted; };
  const auto is_small_archive = [&](size_t input) {
    return input < inputs_.size() && !inputs_[input].is_plain() &&
           inputs_[input].end - inputs_[input].begin <= small_archive;
  };
  // While memory allows, a thread keeps to an archive of its own, whose window is in its cache.
  if (held_ < budget_ * 3 / 4) {
    const auto own = std::ranges::find(sources_, last_input, &Source::input);
    if (own != sources_.end() && available(*own) && is_small_archive(last_input)) return &*own;
    const auto open = static_cast<size_t>(std::ranges::count(sources_, false, &Source::exhausted));
    if (is_small_archive(next_input_) && open < running_) return begin_source();
  }
  if (held_ >= budget_) {
    // Only the first source can free memory.
    Source* first = sources_.empty() ? nullptr : &sources_.front();
    if (first == nullptr && placed_.empty()) first = begin_source();
    return first != nullptr && available(*first) && first->tasks.size() < most_tasks_of_first_ ? first
                                                                                               : nullptr;
  }
  const auto earliest = std::ranges::find_if(sources_, available);
  return earliest != sources_.end() ? &*earliest : begin_source();
}

Pipeline::Source* Pipeline::begin_source() {
  constexpr size_t most_sources = 4096;
  if (next_input_ == inputs_.size() || sources_.size() >= most_sources) return nullptr;
  Source& source = sources_.emplace_back();
  source.input = next_input_++;
  source.offset = source.input == place_.input ? place_.offset : 0;
  return &source;
}

std::unique_ptr<ChunkStream> Pipeline::open_stream(const Input& input, uint64_t offset) {
  if (input.kind == Input::Kind::parquet) return parquet_.open(input, offset);
  return std::make_unique<ArchiveStream>(input.path, offset);
}

/// Leaves the lock open.
Pipeline::Task& Pipeline::read(Source& source, Chunk& chunk, Lock& lock) {
  const Input& input = inputs_[source.input];
  if (spare_.empty()) spare_.push_back(std::make_unique<Task>());
  Task& task = *source.tasks.emplace_back(std::move(spare_.back()));
  spare_.pop_back();
  task.made = task.written = false;

  if (input.is_plain()) {
    if (!source.file) source.file = std::make_shared<File>(File::to_read(input.path));
    const uint64_t begin = input.begin + source.offset;
    const uint64_t end = std::min(begin + chunk_bytes, input.end);
    task.consumed = task.offset = source.offset = end - input.begin;
    task.ends_input = source.exhausted = end == input.end;
    const auto file = source.exhausted ? std::move(source.file) : source.file;
    lock.unlock();
    read_chunk(*file, begin, end, chunk);
    return task;
  }
  source.busy = true;
  lock.unlock();
  if (!source.stream) source.stream = open_stream(input, source.offset);
  task.ends_input = !source.stream->read(chunk);
  task.offset = source.stream->offset();
  task.consumed = source.stream->consumed();
  if (task.ends_input) source.stream.reset();
  lock.lock();
  source.busy = false;
  source.exhausted = task.ends_input;
  work_changed_.notify_one();
  lock.unlock();
  return task;
}

void Pipeline::place_tasks() {
  while (!sources_.empty() && !sources_.front().tasks.empty() && sources_.front().tasks.front()->made) {
    Tasks& tasks = sources_.front().tasks;
    Task& task = *tasks.front();
    if (!task.batch.bad_lines.empty()) stages_.on_bad_lines(task.batch, place_);
    task.before = place_.counts;
    place_.counts += task.batch.counts;
    place_.lines += task.batch.lines;
    place_.offset = task.offset;
    place_.consumed = bytes_passed_ + task.consumed;
    unwritten_.push_back(placed_.emplace_back(std::move(tasks.front())).get());
    tasks.pop_front();
    if (task.ends_input) {
      place_.consumed = bytes_passed_ += inputs_[place_.input].end - inputs_[place_.input].begin;
      place_.offset = place_.lines = 0;
      ++place_.input;
      sources_.pop_front();
    }
    task.after = place_;
  }
  if (unwritten_.size() > 1) work_changed_.notify_all();
}

void Pipeline::write_next(Lock& lock) {
  Task& task = *unwritten_.front();
  unwritten_.pop_front();
  const size_t memory = task.batch.memory();
  lock.unlock();
  stages_.sink.write(task.before, task.batch.ids.view(), task.batch.lengths);
  task.batch.ids.clear(chunk_bytes * 8);
  task.batch.bad_lines = {};
  lock.lock();
  task.written = true;
  held_ -= memory;
  // The batch's memory is used again at once, while its place may have to wait for an earlier write.
  spare_.push_back(std::make_unique<Task>(Task{.batch = std::move(task.batch)}));
  for (; !placed_.empty() && placed_.front()->written; placed_.pop_front()) written_ = placed_.front()->after;
  work_changed_.notify_all();
}

}  // namespace muster::data
