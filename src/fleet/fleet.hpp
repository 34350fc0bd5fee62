// Holds the channels to a set of nodes, and drives them all from one loop.
#pragma once

#include <list>
#include <vector>

#include "base/process.hpp"
#include "fleet/transport.hpp"
#include "model/frames.hpp"
#include "model/run.hpp"

namespace muster {

/// Decides what each node is asked. Nodes go at their own pace, so a slow one delays no other.
class Conversation {
 public:
  virtual ~Conversation() = default;
  /// The node's probe has started, or has answered. Ask it something, release it, or do neither to hold it.
  virtual void idle(size_t node) = 0;
  /// Every node is held or gone. Those that are not asked anything now are released.
  virtual void settled() = 0;
  /// Readings that are only to be shown.
  virtual void progress(size_t node, const Observations& live) = 0;
  /// About ten times a second.
  virtual void tick() = 0;
};

class Fleet {
 public:
  /// What `nodes[i]` reports is merged into its observations; a node that is lost gets a gap for host.reach.
  /// `timeout` is the seconds that a probe may take to start, or stay silent.
  Fleet(Transport& transport, std::vector<Node>& nodes, double timeout);

  /// Returns when every node is released or lost. After Ctrl-C, nodes report what they have and are released.
  void run(Conversation& conversation);

  void ask(size_t node, const Request& request);
  void release(size_t node);
  bool is_held(size_t node) const { return members_[node].state == State::held; }
  size_t finished() const { return finished_; }

 private:
  enum class State : uint8_t { starting, working, held, finished };

  struct Channel {
    Route route;
    Process process;
    FrameReader reader;
    std::string outgoing;
    std::string errors;
    double beat_sent = 0;
    /// When it is killed, once all its nodes have finished.
    double leave_by = 0;
  };

  struct Member {
    State state = State::starting;
    Channel* channel = nullptr;
    double deadline = 0;
    double heard = 0;
  };

  void open(Route route);
  void exchange();
  void read_from(Channel& channel);
  void receive(size_t node, const Frame& frame);
  void send(size_t node, FrameType type, std::string_view payload = "");
  /// True once the channel is closed and its process gone.
  bool tend(Channel& channel);
  void watch(size_t node);
  void interrupt();
  void lose(size_t node, GapReason reason, const std::string& detail);

  Transport& transport_;
  std::vector<Node>& nodes_;
  double timeout_;
  Conversation* conversation_ = nullptr;
  std::vector<Member> members_;
  std::list<Channel> channels_;
  size_t finished_ = 0;
  bool interrupted_ = false;
};

}  // namespace muster
