// Sends messages down sockets that someone else has opened, and never waits for a reader.
#pragma once

#include <deque>
#include <string>

#include "shot.h"

namespace flydra {

/// In ROS 1's wire format, a freemovr_msgs/TracksWithHeads.
std::string TracksMessage(const Bundle& bundle, const std::vector<Estimate>& estimates,
                          const std::vector<Head>& heads);
/// Likewise, a freemovr_msgs/DetectionsWithShapes.
std::string DetectionsMessage(const Shot& shot, const std::string& camera);

/// One reader. Only one thread at a time may send.
class Outlet {
 public:
  /// Keeps a descriptor of its own for the socket.
  Outlet(int socket, int turn);
  ~Outlet();
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;

  /// False once the reader has gone. One that is slow loses its oldest messages, and whole ones.
  bool Send(const std::string& message);
  int turn() const { return turn_; }

 private:
  int socket_, turn_;
  std::deque<std::string> unsent_;  // the first may have been begun
};

}  // namespace flydra
