// Which parts of the cube a projector can see, and where they lie in one texture.
//
// Only those parts are drawn. Each has a border of its own, so filtering never crosses a face's
// edge, and one clear and one plain 2D look-up serve the whole cube.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

namespace freemovr {

using Point = std::array<float, 3>;

/// In pixels, from (x0, y0) up to but not including (x1, y1).
struct Rect {
  int x0 = 0, y0 = 0, x1 = 0, y1 = 0;

  bool Empty() const { return x0 >= x1; }
  bool Meets(const Rect& other) const {
    return x0 < other.x1 && other.x0 < x1 && y0 < other.y1 && other.y0 < y1;
  }
  /// The least that holds both.
  Rect With(const Rect& other) const {
    if (Empty() || other.Empty()) return Empty() ? other : *this;
    return {std::min(x0, other.x0), std::min(y0, other.y0), std::max(x1, other.x1),
            std::max(y1, other.y1)};
  }
};

/// The bounds of some points.
struct Box {
  static constexpr float kFar = std::numeric_limits<float>::infinity();
  Point lower{kFar, kFar, kFar}, upper{-kFar, -kFar, -kFar};

  void Add(const float* point) {
    for (int axis = 0; axis < 3; ++axis) {
      lower[axis] = std::min(lower[axis], point[axis]);
      upper[axis] = std::max(upper[axis], point[axis]);
    }
  }
  bool Empty() const { return lower[0] > upper[0]; }
};

struct SignedAxis {
  int index, sign;
};
struct FaceAxes {
  SignedAxis forward, right, up;
};

/// +x, -x, +y, -y, +z, -z. The warp shader relies on this order and these axes.
inline constexpr std::array<FaceAxes, 6> kFaces = {{{{0, 1}, {1, -1}, {2, 1}},
                                                    {{0, -1}, {1, 1}, {2, 1}},
                                                    {{1, 1}, {0, 1}, {2, 1}},
                                                    {{1, -1}, {0, -1}, {2, 1}},
                                                    {{2, 1}, {0, -1}, {1, 1}},
                                                    {{2, -1}, {0, 1}, {1, 1}}}};

/// In pixels. Zero size for a face that is not seen.
struct FacePart {
  int left = 0, bottom = 0;  // from the face's centre
  int width = 0, height = 0;
  int atlas_x = 0, atlas_y = 0;

  Rect InAtlas(const Rect& on_face) const {
    const int x = atlas_x - left, y = atlas_y - bottom;
    return {on_face.x0 + x, on_face.y0 + y, on_face.x1 + x, on_face.y1 + y};
  }
};

struct CubeLayout {
  int cube_px, width, height;
  std::array<FacePart, 6> parts;
};

/// Where each face's centre lies in the cube's texture.
std::array<std::array<float, 2>, 6> FaceCentresPx(const CubeLayout& layout);

/// On each face, from its centre: the pixels that a look-up towards any point in a box can read.
using Outline = std::array<Rect, 6>;

/// `overhang_px` takes each face to be that much larger on every side.
Outline OutlineOf(const Box& box, const Point& eye_m, int cube_px, float overhang_px = 0);

/// The same for some points, and nothing between them.
Outline OutlineOf(const std::vector<Point>& points_m, const Point& eye_m, int cube_px);

Outline Joined(Outline one, const Outline& other);

/// Depends on its arguments alone, so that a frame can be drawn again exactly.
CubeLayout LayOutCube(const std::vector<Outline>& screen, int cube_px);

}  // namespace freemovr
