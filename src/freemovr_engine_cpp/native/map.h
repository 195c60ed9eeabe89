// A projector's calibration, as the engine is given it.
#pragma once

#include <cmath>
#include <cstddef>

namespace freemovr {

/// Where a streak is looked at, in its lengths from its middle.
inline constexpr float kStreakShares[] = {-0.375f, -0.125f, 0.125f, 0.375f};

/// The caller owns the arrays. Each has four floats a pixel, with row 0 on top.
struct Map {
  int width, height;
  /// x, y, z on the screen, and the weight. A pixel with a NaN stays black.
  const float* points;
  /// May be null. The line of screen that a pixel lights, from end to end, or zero if it is short.
  /// Then its lift: light that it adds to the picture, to level the screen's black.
  const float* streaks;

  size_t At(int x, int y) const { return 4 * (size_t(y) * width + x); }
  bool OnScreen(size_t at) const {
    return std::isfinite(points[at] + points[at + 1] + points[at + 2] + points[at + 3]);
  }
  bool HasStreak(size_t at) const {
    return streaks && (streaks[at] != 0 || streaks[at + 1] != 0 || streaks[at + 2] != 0);
  }
};

}  // namespace freemovr
