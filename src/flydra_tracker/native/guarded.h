// The detector and the tracker, for use by the loop's threads and by Python's at once.
#pragma once

#include <pthread.h>

#include <mutex>
#include <utility>

#include "detector.h"
#include "tracker.h"

namespace flydra {

/// Whoever holds it gets the priority of whoever waits for it.
struct Mutex : std::mutex {
  Mutex() {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(native_handle(), &attributes);
    pthread_mutexattr_destroy(&attributes);
  }
};

struct GuardedDetector : Detector {
  using Detector::Detector;

  /// Call it once after each image. True for the first, and after a restart or a nudge.
  bool TakeUpset() {
    const int upsets = condition().restarts + condition().nudges;
    return (std::exchange(upsets_taken, upsets) != upsets) | (images++ == 0);
  }

  Mutex mutex;
  int64_t images = 0;
  int upsets_taken = 0;
};

struct GuardedTracker : Tracker {
  using Tracker::Tracker;

  Mutex mutex;
  double period_s = 0;
  int64_t next_frame = 0;  // after the last that a loop has given it
};

}  // namespace flydra
