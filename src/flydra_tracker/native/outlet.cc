#include "outlet.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace flydra {
namespace {

constexpr size_t kMostUnsent = 500;

// Numbers are little-endian, and a message, a string or a list begins with its length.
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

class Message {
 public:
  template <class Number>
  Message& Put(Number number) {
    return Append(&number, sizeof number);
  }
  /// ROS counts the list in `Item`s.
  template <class Item, class List>
  Message& PutList(const List& list) {
    const size_t size = list.size() * sizeof(list[0]);
    return Put<uint32_t>(size / sizeof(Item)).Append(list.data(), size);
  }
  std::string Finish() {
    const uint32_t size = bytes_.size() - sizeof size;
    std::memcpy(bytes_.data(), &size, sizeof size);
    return std::move(bytes_);
  }

 private:
  Message& Append(const void* data, size_t size) {
    if (size) bytes_.append(static_cast<const char*>(data), size);
    return *this;
  }

  std::string bytes_ = std::string(sizeof(uint32_t), 0);
};

}  // namespace

std::string TracksMessage(const Bundle& bundle, const std::vector<Estimate>& estimates,
                          const std::vector<Head>& heads) {
  Message message;
  message.Put(bundle.frame).Put(bundle.exposure_s).PutList<char>(bundle.clock);
  return message.PutList<Estimate>(estimates).PutList<Head>(heads).Finish();
}

std::string DetectionsMessage(const Shot& shot, const std::string& camera) {
  Message message;
  message.PutList<char>(camera).Put(shot.frame).Put(shot.exposure_s).Put(shot.received_s);
  message.PutList<char>(shot.clock).Put(shot.detect_s).PutList<double>(shot.found.points);
  return message.PutList<double>(shot.found.shapes).PutList<double>(shot.keypoints).Finish();
}

Outlet::Outlet(int socket, int turn) : socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0)), turn_(turn) {}

Outlet::~Outlet() {
  if (socket_ >= 0) close(socket_);
}

bool Outlet::Send(const std::string& message) {
  if (unsent_.size() >= kMostUnsent) unsent_.erase(unsent_.begin() + 1);
  unsent_.push_back(message);
  while (!unsent_.empty()) {
    std::string& next = unsent_.front();
    const ssize_t sent = send(socket_, next.data(), next.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) return errno == EAGAIN || errno == EINTR;
    if (next.erase(0, sent).empty()) unsent_.pop_front();
  }
  return true;
}

}  // namespace flydra
