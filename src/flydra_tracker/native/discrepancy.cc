#include "discrepancy.h"

#include <algorithm>
#include <cmath>

namespace flydra {

DiscrepancySummary Discrepancies::Take(double moving_px_per_s) {
  constexpr size_t kLeastMoving = 20;
  constexpr double kBetter = 0.8;
  std::vector<double> values;
  const auto median_between = [&](auto first, auto last, auto of) {
    values.resize(last - first);
    std::transform(first, last, values.begin(), of);
    const auto middle = values.begin() + values.size() / 2;
    std::nth_element(values.begin(), middle, values.end());
    return *middle;
  };
  const auto median = [&](auto of) { return median_between(samples_.begin(), samples_.end(), of); };
  const auto residual_after = [&](double lag_s, double length_m = 0) {
    return std::sqrt(median([=](const Sample& sample) {
      const double all_s = lag_s + (length_m ? length_m / sample.speed_m_per_s : 0);
      return (sample.residual_px + all_s * sample.velocity_px_per_s).squaredNorm();
    }));
  };
  DiscrepancySummary summary{static_cast<int>(samples_.size()), strays_};
  if (!samples_.empty()) summary.residual_px = residual_after(0);
  const auto slow = [&](const Sample& sample) {
    return !(sample.velocity_px_per_s.norm() > moving_px_per_s);
  };
  samples_.erase(std::remove_if(samples_.begin(), samples_.end(), slow), samples_.end());
  if (samples_.size() >= kLeastMoving) {
    const auto behind_s = [](const Sample& sample) {
      return -sample.residual_px.dot(sample.velocity_px_per_s) /
             sample.velocity_px_per_s.squaredNorm();
    };
    const double lag_s = median(behind_s), left_px = residual_after(lag_s);
    if (left_px < kBetter * residual_after(0)) summary.lag_s = lag_s;

    // From the side, a fish's tail fin draws its blob back by a length that is the same at any
    // speed. Only what grows from the slowest third to the fastest is then a lag.
    const auto speed = [](const Sample& sample) { return sample.speed_m_per_s; };
    const auto behind_m = [&](const Sample& sample) { return behind_s(sample) * speed(sample); };
    std::sort(samples_.begin(), samples_.end(),
              [&](const Sample& a, const Sample& b) { return speed(a) < speed(b); });
    const auto rise = [&](auto of) {
      const size_t third = samples_.size() / 3;
      return median_between(samples_.end() - third, samples_.end(), of) -
             median_between(samples_.begin(), samples_.begin() + third, of);
    };
    if (const double faster_m_per_s = rise(speed); faster_m_per_s > 0) {
      const double slope_s = rise(behind_m) / faster_m_per_s;
      const double length_m =
          median([&](const Sample& sample) { return behind_m(sample) - slope_s * speed(sample); });
      if (summary.lag_s && residual_after(slope_s, length_m) < kBetter * left_px) {
        summary.lag_s = slope_s;
      }
    }

    const Vector2 shift_px(median([](const Sample& sample) { return sample.residual_px.x(); }),
                           median([](const Sample& sample) { return sample.residual_px.y(); }));
    const double if_moved_px = std::sqrt(
        median([&](const Sample& s) { return (s.residual_px - shift_px).squaredNorm(); }));
    if (summary.lag_s && !(left_px < kBetter * if_moved_px)) {
      summary.lag_s = if_moved_px > kBetter * left_px ? NAN : 0;
    }
  }
  samples_.clear();
  strays_ = 0;
  return summary;
}

}  // namespace flydra
