#include "cube_layout.h"

#include <algorithm>
#include <cmath>

namespace freemovr {
namespace {

// Half a pixel for bilinear filtering, and a little for rounding.
constexpr float kBorderPx = 0.75f;

struct Interval {
  float low, high;

  float Nearest() const { return std::max(std::max(low, -high), 0.0f); }

  /// All its ratios to a depth from `near` to `far`.
  Interval Over(float near, float far) const {
    return {low / (low < 0 ? near : far), high / (high > 0 ? near : far)};
  }
};

Interval Along(SignedAxis axis, const Box& box, const Point& eye_m) {
  const float low = box.lower[axis.index] - eye_m[axis.index];
  const float high = box.upper[axis.index] - eye_m[axis.index];
  return axis.sign > 0 ? Interval{low, high} : Interval{-high, -low};
}

FacePart SeenPart(const std::vector<Outline>& screen, int face) {
  Rect all;
  for (const Outline& outline : screen) all = all.With(outline[face]);
  return {all.x0, all.y0, all.x1 - all.x0, all.y1 - all.y0};
}

/// Puts the parts on shelves, tallest first.
void Pack(CubeLayout& layout) {
  std::array<FacePart*, 6> order;
  for (int face = 0; face < 6; ++face) order[face] = &layout.parts[face];
  std::stable_sort(order.begin(), order.end(),
                   [](const FacePart* a, const FacePart* b) { return a->height > b->height; });
  struct Shelf {
    int y, used;
  };
  std::vector<Shelf> shelves;
  for (FacePart* part : order) {
    if (!part->width) continue;
    auto shelf = std::find_if(shelves.begin(), shelves.end(), [&](const Shelf& candidate) {
      return candidate.used + part->width <= layout.width;
    });
    if (shelf == shelves.end()) {
      shelf = shelves.insert(shelf, {layout.height, 0});
      layout.height += part->height;
    }
    part->atlas_x = shelf->used;
    part->atlas_y = shelf->y;
    shelf->used += part->width;
  }
}

}  // namespace

Outline OutlineOf(const Box& box, const Point& eye_m, int cube_px, float overhang_px) {
  const float half_px = cube_px / 2.0f, edge = 1 + overhang_px / half_px;
  const auto px = [&](float ratio) { return std::clamp(ratio, -edge, edge) * half_px; };
  const auto below = [&](float ratio) { return int(std::floor(px(ratio) - kBorderPx)); };
  const auto above = [&](float ratio) { return int(std::ceil(px(ratio) + kBorderPx)); };
  Outline outline;
  for (int face = 0; face < 6; ++face) {
    const Interval depth = Along(kFaces[face].forward, box, eye_m);
    const Interval right = Along(kFaces[face].right, box, eye_m);
    const Interval up = Along(kFaces[face].up, box, eye_m);
    const float near = std::max({depth.low, 1e-20f, right.Nearest() / edge, up.Nearest() / edge});
    if (!(near <= depth.high * 1.0001f) || std::isinf(near)) continue;
    const Interval x = right.Over(near, depth.high), y = up.Over(near, depth.high);
    outline[face] = {below(x.low), below(y.low), above(x.high), above(y.high)};
  }
  return outline;
}

std::array<std::array<float, 2>, 6> FaceCentresPx(const CubeLayout& layout) {
  std::array<std::array<float, 2>, 6> centres_px;
  for (int face = 0; face < 6; ++face) {
    const Rect centre = layout.parts[face].InAtlas({});
    centres_px[face] = {float(centre.x0), float(centre.y0)};
  }
  return centres_px;
}

Outline OutlineOf(const std::vector<Point>& points_m, const Point& eye_m, int cube_px) {
  std::array<Box, 6> on_faces;  // of a cube that reaches 1 from the eye
  for (const Point& point_m : points_m) {
    const Point way{point_m[0] - eye_m[0], point_m[1] - eye_m[1], point_m[2] - eye_m[2]};
    const float depth = std::max({std::abs(way[0]), std::abs(way[1]), std::abs(way[2])});
    if (!(depth > 0 && depth < Box::kFar)) continue;
    const float scale = 1 / depth;
    const Point on_cube{way[0] * scale, way[1] * scale, way[2] * scale};
    for (int axis = 0; axis < 3; ++axis) {
      if (std::abs(way[axis]) == depth) on_faces[2 * axis + (way[axis] < 0)].Add(on_cube.data());
    }
  }
  Outline all;
  for (const Box& box : on_faces) {
    if (!box.Empty()) all = Joined(all, OutlineOf(box, {}, cube_px));
  }
  return all;
}

Outline Joined(Outline one, const Outline& other) {
  for (int face = 0; face < 6; ++face) one[face] = one[face].With(other[face]);
  return one;
}

CubeLayout LayOutCube(const std::vector<Outline>& screen, int cube_px) {
  CubeLayout layout{cube_px, cube_px + 4, 0, {}};
  for (int face = 0; face < 6; ++face) layout.parts[face] = SeenPart(screen, face);
  Pack(layout);
  return layout;
}

}  // namespace freemovr
