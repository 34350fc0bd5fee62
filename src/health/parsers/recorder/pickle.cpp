// The opcodes of pickle protocols 2 to 5 that make plain data. Python's pickletools module describes them.

#include <bit>
#include <cstring>

#include "health/parsers/recorder/plain_data.hpp"
#include "util/format.hpp"

namespace muster::health {

class Unpickler {
 public:
  using Value = PlainData::Value;
  using Kind = PlainData::Kind;

  Unpickler(PlainData& data, std::string_view bytes) : data_(data), bytes_(bytes) {}

  /// Everything is compiled into this loop, which runs a hundred times for each entry.
  [[gnu::flatten]] Expected<Value> run() {
    // PyTorch's dumps take four or five bytes for each value.
    data_.items_.reserve(std::min(bytes_.size() / 3, most_values));
    while (error_.empty()) {
      if (at_ == bytes_.size()) return as_error("it is cut short");
      const auto opcode = static_cast<Opcode>(bytes_[at_++]);
      if (opcode == Opcode::stop && stack_.size() == 1) return stack_.back();
      execute(opcode);
    }
    return as_error(error_);
  }

 private:
  /// Each of the stack, the memo, the lists and their items. That is some 200,000 entries with their stacks.
  static constexpr size_t most_values = size_t{1} << 24;

  enum class Opcode : uint8_t {
    mark = '(',
    empty_tuple = ')',
    stop = '.',
    binfloat = 'G',
    binint = 'J',
    binint1 = 'K',
    binint2 = 'M',
    none = 'N',
    binunicode = 'X',
    empty_list = ']',
    append = 'a',
    appends = 'e',
    binget = 'h',
    long_binget = 'j',
    binput = 'q',
    long_binput = 'r',
    setitem = 's',
    tuple = 't',
    setitems = 'u',
    empty_dict = '}',
    proto = 0x80,
    tuple1 = 0x85,
    tuple2 = 0x86,
    tuple3 = 0x87,
    newtrue = 0x88,
    newfalse = 0x89,
    long1 = 0x8A,
    short_binunicode = 0x8C,
    memoize = 0x94,
    frame = 0x95,
  };

  void execute(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case binget:
        return recall(number<uint8_t>());
      case long_binget:
        return recall(number<uint32_t>());
      case binput:
        return remember(number<uint8_t>());
      case long_binput:
        return remember(number<uint32_t>());
      case memoize:
        return remember(memo_.size());
      case none:
        return push({});
      case newtrue:
        return push_integer(1);
      case newfalse:
        return push_integer(0);
      case binint:
        return push_integer(number<int32_t>());
      case binint1:
        return push_integer(number<uint8_t>());
      case binint2:
        return push_integer(number<uint16_t>());
      case long1:
        return push_long(take(number<uint8_t>()));
      case binfloat:
        return push(
            {.kind = Kind::real, .real = std::bit_cast<double>(__builtin_bswap64(number<uint64_t>()))});
      case binunicode:
        return push_text(take(number<uint32_t>()));
      case short_binunicode:
        return push_text(take(number<uint8_t>()));
      case empty_list:
      case empty_tuple:
        return push_container(Kind::list);
      case empty_dict:
        return push_container(Kind::dictionary);
      case mark:
        return set_mark();
      case append:
        return fill(Kind::list, 1);
      case appends:
        return fill(Kind::list, since_mark());
      case setitem:
        return fill(Kind::dictionary, 2);
      case setitems:
        return fill(Kind::dictionary, since_mark());
      case tuple:
        return make_tuple(since_mark());
      case tuple1:
        return make_tuple(1);
      case tuple2:
        return make_tuple(2);
      case tuple3:
        return make_tuple(3);
      case proto:
        return skip(1);
      case frame:
        return skip(8);
      case stop:
        return damaged();
    }
    refuse(opcode);
  }

  [[gnu::cold, gnu::noinline]] void refuse(Opcode opcode) {
    fail(fmt(
        "byte {} (0x{:02x}) is not an opcode for plain data, which is all that muster reads from a pickle",
        at_ - 1, static_cast<int>(opcode)));
  }
  [[gnu::cold, gnu::noinline]] void damaged() { fail(fmt("it is damaged at byte {}", at_)); }
  [[gnu::cold, gnu::noinline]] void too_large() { fail(fmt("it holds more than {} values", most_values)); }
  [[gnu::cold, gnu::noinline]] void fail(std::string_view why) {
    if (error_.empty()) error_ = why;
  }

  std::string_view take(size_t size) {
    if (size > bytes_.size() - at_) {
      fail("it is cut short");
      return {};
    }
    at_ += size;
    return {bytes_.data() + at_ - size, size};
  }
  void skip(size_t size) { take(size); }

  template <typename Number>
  Number number() {
    static_assert(std::endian::native == std::endian::little);
    Number value = 0;
    if (const std::string_view bytes = take(sizeof value); !bytes.empty())
      std::memcpy(&value, bytes.begin(), sizeof value);
    return value;
  }

  /// Copying a value whole, just after its fields were written one by one, would stall the processor.
  void push(Value value) {
    if (stack_.size() == most_values) return too_large();
    Value& top = stack_.emplace_back();
    top.kind = value.kind;
    top.index = value.index;
    std::memcpy(&top.integer, &value.integer, sizeof top.integer);
  }
  void push_integer(int64_t value) { push({.kind = Kind::integer, .integer = value}); }
  void push_text(std::string_view text) {
    push({.kind = Kind::text, .index = static_cast<uint32_t>(text.size()), .characters = text.begin()});
  }

  /// An integer that needs more than 64 bits becomes None.
  void push_long(std::string_view bytes) {
    if (bytes.empty()) return push_integer(0);
    if (bytes.size() > sizeof(int64_t)) return push({});
    int64_t value = (static_cast<uint8_t>(bytes.back()) & 0x80) != 0 ? -1 : 0;
    std::memcpy(&value, bytes.data(), bytes.size());
    push_integer(value);
  }

  void push_container(Kind kind) {
    if (data_.containers_.size() >= most_values) return too_large();
    push(data_.add_container(kind));
  }

  void set_mark() {
    if (marks_.size() == most_values) return too_large();
    marks_.push_back(static_cast<uint32_t>(stack_.size()));
  }

  size_t since_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) {
      damaged();
      return 0;
    }
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  /// Picklers number what they remember from zero upwards.
  void remember(size_t slot) {
    if (stack_.empty() || slot > memo_.size() + 1) return damaged();
    if (slot >= most_values) return too_large();
    while (slot >= memo_.size()) memo_.emplace_back();
    memo_[slot] = stack_.back();
  }

  void recall(size_t slot) {
    if (slot >= memo_.size()) return damaged();
    push(memo_[slot]);
  }

  void move_into(const Value& container, size_t count) {
    if (data_.items_.size() + count > most_values) return too_large();
    data_.append(container, std::span(stack_).last(count));
    stack_.erase(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
  }

  /// Moves the top of the stack into the container below it.
  void fill(Kind kind, size_t count) {
    if (count >= stack_.size() || (kind == Kind::dictionary && count % 2 != 0)) return damaged();
    const Value container = stack_[stack_.size() - count - 1];
    if (container.kind != kind) return damaged();
    move_into(container, count);
  }

  void make_tuple(size_t count) {
    if (count > stack_.size()) return damaged();
    if (data_.containers_.size() >= most_values) return too_large();
    const Value tuple = data_.add_container(Kind::list);
    move_into(tuple, count);
    push(tuple);
  }

  PlainData& data_;
  std::string_view bytes_;
  size_t at_ = 0;
  std::vector<Value> stack_;
  std::vector<Value> memo_;
  std::vector<uint32_t> marks_;
  std::string error_;
};

Expected<PlainData::Value> PlainData::read_pickle(std::string_view bytes) {
  return Unpickler(*this, bytes).run();
}

}  // namespace muster::health
