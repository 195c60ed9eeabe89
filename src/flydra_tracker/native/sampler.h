// Sums up where each camera sees an animal, ten times a second, for the watch on the calibration.
#pragma once

#include <utility>
#include <vector>

#include "scene.h"

namespace flydra {

/// A sample is a row: the animal's position, velocity and size in pixels, and then its raw pixel in
/// each camera, or NaN. The pixels' errors are the means of those of the frames since the last.
class Sampler {
 public:
  static size_t Width(size_t cameras) { return 7 + 2 * cameras; }

  /// It rises with each sample, and with each Pass.
  size_t turn() const { return turn_; }
  /// Drops the sample in hand.
  void Pass() { ++turn_, frames_ = 0, span_s_ = 0; }
  void BeginFrame(size_t cameras) { latest_px_.assign(cameras, Vector2(NAN, NAN)); }
  void See(size_t camera, const Vector2& ideal_px, const Track& track);
  void EndFrame(double step_s, const Track& track, const std::vector<Observer>& observers);
  std::vector<double> Take() { return std::exchange(rows_, {}); }

 private:
  std::vector<Vector2> latest_px_, sums_px_;  // of residuals
  std::vector<double> rows_;
  int64_t obj_id_ = -1;
  int frames_ = 0;
  double span_s_ = 0;
  size_t turn_ = 0;
};

}  // namespace flydra
