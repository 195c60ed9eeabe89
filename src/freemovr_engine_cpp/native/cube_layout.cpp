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

void Box::Add(const float* point) {
  for (int axis = 0; axis < 3; ++axis) {
    lower[axis] = std::min(lower[axis], point[axis]);
    upper[axis] = std::max(upper[axis], point[axis]);
  }
}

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

CubeLayout LayOutCube(const std::vector<Outline>& screen, int cube_px) {
  CubeLayout layout{cube_px, cube_px + 4, 0, {}};
  for (int face = 0; face < 6; ++face) layout.parts[face] = SeenPart(screen, face);
  Pack(layout);
  return layout;
}

}  // namespace freemovr
