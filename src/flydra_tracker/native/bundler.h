// Gathers the cameras' images into frames, and waits no longer than a camera is known to need.
#pragma once

#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <set>

#include "shot.h"

namespace flydra {

struct BundlerSettings {
  double period_s;
  double max_wait_s;  // counted from when half the cameras have reported
  /// For a replay, which has no hurry: every camera gets the whole wait, and none is left out.
  bool patient;
};

/// What became of one camera's images.
struct Attendance {
  int64_t used = 0, late = 0, missing = 0;
  bool present = true;
  int64_t absences = 0, changed_at_frame = 0;
  double wait_s = 0;  // for which a frame would now wait for it
};

class Bundler {
 public:
  Bundler(int cameras, const BundlerSettings& settings);

  /// The image is in hand, so its frame waits for it however short the usual wait.
  void Promise(const Shot& shot) { cameras_[shot.camera].promised.insert(shot.frame); }
  void Withdraw(const Shot& shot) { cameras_[shot.camera].promised.erase(shot.frame); }
  /// Such an image gets this time, beyond the longest wait.
  void AllowDetection(double time_s) { detection_s_ = time_s; }
  /// False if its frame has closed.
  bool File(const ShotPtr& shot, double now);
  /// When the oldest frame closes, unless an image comes first. Infinite if none is open.
  double deadline() const;
  /// The oldest frame, if it is due. Frames come out in rising order.
  std::optional<Bundle> Close(double now);
  /// Makes every open frame due, for the end of a run.
  void Flush();
  const Attendance& attendance(int camera) const { return cameras_.at(camera).attendance; }

 private:
  struct Member {
    Attendance attendance;
    std::set<int64_t> promised;
    std::deque<float> lags_s;  // behind half of the cameras, in the latest frames
    int lags_unread = 0;
    double last_frame = -INFINITY, heard_at = -INFINITY;
    int misses = 0;  // in a row
    double missed_since = 0;
  };
  struct Open {
    double opened_at, quorum_at = INFINITY;
    std::vector<ShotPtr> shots;
    bool flushed = false;
  };

  void NoteLag(Member& camera, double lag_s);
  void Welcome(Member& camera, int64_t frame);
  double Quorum() const;

  BundlerSettings settings_;
  double detection_s_ = 0;
  std::vector<Member> cameras_;
  std::map<int64_t, Open> open_;
  std::deque<std::pair<int64_t, double>> closed_;  // the latest, and when their waits began
};

}  // namespace flydra
