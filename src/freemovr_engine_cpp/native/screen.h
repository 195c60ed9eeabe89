// The tiles of a projector's frame, and the choice of those that a new frame has to draw.
//
// A tile that showed only the background, and still does, keeps its pixels. The frame is the same,
// bit for bit, as one drawn afresh.
#pragma once

#include <optional>
#include <vector>

#include "bending.h"
#include "cube_layout.h"
#include "map.h"
#include "tiles.h"

namespace freemovr {

/// Pixels that one shader warps.
struct Batch {
  enum Rays { kStraight, kParallel, kFitted, kSolved, kKinds };

  Rays rays;
  bool streaked;
  std::vector<Rect> areas_px;
  std::vector<Fit> fits;  // one for each area, if fitted
};

/// What one frame has to do.
struct Work {
  CubeLayout layout;
  /// None is empty.
  std::vector<Batch> batches;
  /// The areas of the cube's texture that they read.
  Tiles cube;
};

class Screen {
 public:
  explicit Screen(const Glass& glass) : bending_(glass) {}

  void SetMap(const Map& map);
  /// The next frame draws this area, whatever the scene holds.
  void Spoil(const Rect& area_px);
  /// `objects` are relative to the eye. Without them, anything may be anywhere.
  Work Plan(const Point& eye_m, int cube_px, const Point& background,
            const std::optional<std::vector<Box>>& objects);

 private:
  struct Tile {
    Rect area_px;
    Box points_m;
    std::vector<Point> scattered_m = {};  // every point that is looked at, in a small frame
    bool streaked = false;
    bool blank = false;  // it shows only the background
  };

  int width_ = 0, height_ = 0;
  std::vector<Tile> lit_;
  Bending bending_;
  std::vector<Outline> outlines_;
  Point background_{};
};

}  // namespace freemovr
