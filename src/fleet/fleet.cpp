#include "fleet/fleet.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/format.hpp"
#include "base/interrupt.hpp"
#include "model/records.hpp"

namespace muster {
namespace {

/// Seconds for a probe to stop its children and report, or to leave.
constexpr double grace = 6;

}  // namespace

Fleet::Fleet(Transport& transport, std::vector<Node>& nodes, double timeout)
    : transport_(transport), nodes_(nodes), timeout_(timeout), members_(nodes.size()) {}

void Fleet::run(Conversation& conversation) {
  conversation_ = &conversation;
  for (Route& route : transport_.routes()) open(std::move(route));
  const auto none_at_work = [&] {
    return std::ranges::all_of(members_, [](const Member& member) { return member.state >= State::held; });
  };
  while (!channels_.empty()) {
    exchange();
    if (interrupted() && !interrupted_) interrupt();
    channels_.remove_if([&](Channel& channel) { return tend(channel); });
    if (finished_ < members_.size() && none_at_work()) {
      conversation.settled();
      for (size_t node = 0; node < members_.size(); ++node) {
        if (is_held(node)) release(node);
      }
    }
    conversation.tick();
  }
}

void Fleet::open(Route route) {
  auto process = spawn(route.command);
  if (!process) {
    for (const size_t node : route.nodes)
      lose(node, GapReason::failed, "cannot start " + process.error().message());
    return;
  }
  Channel& channel = channels_.emplace_back(Channel{std::move(route), std::move(*process)});
  for (const size_t node : channel.route.nodes)
    members_[node] = {State::starting, &channel, steady_seconds() + timeout_};
}

void Fleet::exchange() {
  std::vector<pollfd> fds;
  bool reaping = false;
  for (const Channel& channel : channels_) {
    const Process& process = channel.process;
    fds.push_back({channel.outgoing.empty() ? -1 : process.input.get(), POLLOUT, 0});
    fds.push_back({process.output.get(), POLLIN, 0});
    fds.push_back({process.errors.get(), POLLIN, 0});
    reaping = reaping || !process.output;
  }
  poll(fds.data(), fds.size(), reaping ? 1 : 100);
  const pollfd* fd = fds.data();
  for (Channel& channel : channels_) {
    if (fd[0].revents != 0) {
      const ssize_t sent = write(fd[0].fd, channel.outgoing.data(), channel.outgoing.size());
      if (sent >= 0 || errno != EAGAIN) channel.outgoing.erase(0, static_cast<size_t>(sent));
    }
    if (fd[2].revents != 0 && !read_some(fd[2].fd, channel.errors)) channel.process.errors.close();
    if (fd[1].revents != 0) read_from(channel);
    fd += 3;
  }
}

void Fleet::read_from(Channel& channel) {
  std::string bytes;
  if (!read_some(channel.process.output.get(), bytes)) channel.process.output.close();
  channel.reader.feed(bytes, [&](const Frame& frame) { receive(channel.route.nodes[0], frame); });
}

void Fleet::receive(size_t node, const Frame& frame) {
  Member& member = members_[node];
  member.heard = steady_seconds();
  if ((frame.type == FrameType::hello && member.state == State::starting) ||
      (frame.type == FrameType::done && member.state == State::working)) {
    member.state = State::held;
    if (interrupted_) return release(node);
    conversation_->idle(node);
  } else if (member.state == State::working &&
             (frame.type == FrameType::observed || frame.type == FrameType::progress)) {
    auto observed = decode_observations(frame.payload);
    if (!observed) return lose(node, GapReason::failed, "its answer arrived damaged");
    if (frame.type == FrameType::progress) return conversation_->progress(node, *observed);
    nodes_[node].observed.merge(std::move(*observed));
  }
}

void Fleet::send(size_t node, FrameType type, std::string_view payload) {
  if (Channel* channel = members_[node].channel) channel->outgoing += encode_frames(any_node, type, payload);
}

void Fleet::ask(size_t node, const Request& request) {
  members_[node].state = State::working;
  members_[node].deadline = steady_seconds() + request.longest();
  send(node, FrameType::ask, encode(request));
}

void Fleet::release(size_t node) {
  send(node, FrameType::quit);
  members_[node] = {State::finished};
  ++finished_;
}

void Fleet::lose(size_t node, GapReason reason, const std::string& detail) {
  nodes_[node].observed.add_gap("host.reach", reason, detail);
  release(node);
}

void Fleet::watch(size_t node) {
  const Member& member = members_[node];
  const double now = steady_seconds();
  if (member.state == State::starting) {
    if (now > member.deadline)
      lose(node, GapReason::timeout, "its probe did not start within " + duration_text(timeout_));
  } else if (now - member.heard > timeout_ + (2 * heartbeat_seconds)) {
    lose(node, GapReason::timeout, "it stopped answering for " + duration_text(timeout_));
  } else if (member.state == State::working && now > member.deadline) {
    lose(node, interrupted_ ? GapReason::interrupted : GapReason::timeout, "its probe did not finish");
  }
}

bool Fleet::tend(Channel& channel) {
  const double now = steady_seconds();
  const auto status = channel.process.output ? std::nullopt : channel.process.child.wait(0);
  bool needed = false;
  for (const size_t node : channel.route.nodes) {
    if (members_[node].state == State::finished) continue;
    if (status) {
      read_some(channel.process.errors.get(), channel.errors);
      const std::string words = last_line(channel.errors);
      lose(node, GapReason::failed,
           fmt("its probe ended early: {}", words.empty() ? describe_wait_status(*status) : words));
    } else {
      watch(node);
      needed = true;
    }
  }
  if (needed && now - channel.beat_sent >= heartbeat_seconds) {
    channel.outgoing += encode_frames(any_node, FrameType::beat);
    channel.beat_sent = now;
  }
  if (!needed && channel.leave_by == 0) channel.leave_by = now + grace;
  return status || (!needed && now > channel.leave_by);
}

void Fleet::interrupt() {
  interrupted_ = true;
  for (size_t node = 0; node < members_.size(); ++node) {
    Member& member = members_[node];
    if (member.state == State::starting)
      lose(node, GapReason::interrupted, "interrupted before it was checked");
    if (member.state == State::held) release(node);
    if (member.state != State::working) continue;
    send(node, FrameType::cancel);
    member.deadline = std::min(member.deadline, steady_seconds() + grace);
  }
}

}  // namespace muster
