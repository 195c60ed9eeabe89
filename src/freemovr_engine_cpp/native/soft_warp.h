// The warp in the engine's own loops, for computers where OpenGL has no graphics card.
//
// A software rasteriser takes several times as long over the shader. Rays are straight here.
#pragma once

#include <cstdint>
#include <vector>

#include "response.h"
#include "screen.h"

namespace freemovr {

/// A copy of the cube's texture, with four levels a texel.
template <typename Level>
struct CubeCopy {
  std::vector<Level> levels;
  int width = 0, height = 0;
};

class SoftWarp {
 public:
  /// A run is one row of a tile.
  static constexpr int kRunPx = Tiles::kSizePx;

  struct alignas(64) Run {
    float x[kRunPx], y[kRunPx], z[kRunPx], w[kRunPx];
  };

  /// Whether its table has steps enough for the darkest levels.
  static bool Suits(const Response& response);

  explicit SoftWarp(const Response& response);

  /// Leaves the frame black.
  void SetMap(const Map& map);
  template <typename Level>
  void Draw(const CubeCopy<Level>& cube, const Work& work, const Point& eye_m);
  void Paint(const Rect& area_px, float grey);

  /// Red, green, blue and one spare byte for each pixel, in rows of `stride_px`.
  const uint8_t* frame() const { return reinterpret_cast<const uint8_t*>(frame_.data()); }
  int stride_px() const { return runs_across_ * kRunPx; }

 private:
  enum class Kind : uint8_t { kUnlit, kPlain, kStreaked };

  /// A tile's runs follow each other.
  size_t RunAt(int x, int y) const {
    return (size_t(y / kRunPx) * runs_across_ + x / kRunPx) * kRunPx + y % kRunPx;
  }

  bool lifted_;
  /// For each channel in turn, its part of a pixel, by the square root of the light.
  std::vector<uint32_t> drives_;
  int width_ = 0, height_ = 0, runs_across_ = 0;
  std::vector<Run> points_, streaks_;
  std::vector<Kind> kinds_;
  std::vector<uint32_t> frame_;
};

}  // namespace freemovr
