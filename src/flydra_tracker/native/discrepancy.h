// How one camera's blobs differ from where the other cameras put the animals.
#pragma once

#include <vector>

#include "camera.h"

namespace flydra {

struct DiscrepancySummary {
  int samples = 0;
  int strays = 0;          // times that it had spare blobs and an animal in view, but far apart
  double residual_px = 0;  // the median
  /// The delay that accounts for most of the residual of moving animals, or 0 if none does. NaN
  /// if a shift of the image does so equally, as it will while an animal keeps its course.
  double lag_s = 0;
};

class Discrepancies {
 public:
  bool full() const { return samples_.size() >= kMaxSamples; }
  void Add(const Vector2& residual_px, const Vector2& velocity_px_per_s, double speed_m_per_s) {
    samples_.push_back({residual_px, velocity_px_per_s, speed_m_per_s});
  }
  void AddStray() { ++strays_; }
  /// Sums up, and starts afresh. Animals slower than `moving_px_per_s` say nothing about delay.
  DiscrepancySummary Take(double moving_px_per_s);

 private:
  static constexpr size_t kMaxSamples = 400;
  struct Sample {
    Vector2 residual_px, velocity_px_per_s;
    double speed_m_per_s;
  };

  std::vector<Sample> samples_;
  int strays_ = 0;
};

}  // namespace flydra
