#include "screen.h"

#include <algorithm>

namespace freemovr {
namespace {

// A face's part has a border, and objects are drawn there too.
constexpr float kObjectOverhangPx = 4;
// A frame this small may be samples from all over a screen, whose box would hold the eye.
constexpr int kMostScatteredPx = 128 * 128;

int LabelOf(int way) { return way - TileSight::kSolved + 1; }

void AddBatches(const Tiles& tiles, bool streaked, const std::vector<Fit>& fits,
                std::vector<Batch>& batches) {
  std::array<Batch, Batch::kKinds> all;
  for (const Rect& area_px : tiles.Merged()) {
    const int way = tiles.LabelOf(area_px) - LabelOf(0);
    auto rays = way == TileSight::kSolved ? Batch::kSolved : Batch::kStraight;
    if (way >= 0) rays = fits[way].Parallel() ? Batch::kParallel : Batch::kFitted;
    all[rays].rays = rays;
    all[rays].streaked = streaked;
    all[rays].areas_px.push_back(area_px);
    if (way >= 0) all[rays].fits.push_back(fits[way]);
  }
  for (Batch& batch : all) {
    if (!batch.areas_px.empty()) batches.push_back(std::move(batch));
  }
}

Outline OutlineOf(const TileSight& sight, int cube_px) {
  Outline all;
  for (const Box& box : sight.directions) all = Joined(all, OutlineOf(box, {}, cube_px));
  return all;
}

}  // namespace

void Screen::SetMap(const Map& map) {
  const int width = width_ = map.width, height = height_ = map.height;
  lit_.clear();
  bending_.Clear();
  const bool scattered = width * height <= kMostScatteredPx && bending_.Empty();
  std::vector<Point> points_m;
  for (int y0 = 0; y0 < height; y0 += Tiles::kSizePx) {
    for (int x0 = 0; x0 < width; x0 += Tiles::kSizePx) {
      Tile tile{
          {x0, y0, std::min(x0 + Tiles::kSizePx, width), std::min(y0 + Tiles::kSizePx, height)},
          {}};
      points_m.clear();
      const auto add = [&](const Point& point_m) {
        tile.points_m.Add(point_m.data());
        if (scattered || !bending_.Empty()) points_m.push_back(point_m);
      };
      for (int y = y0; y < tile.area_px.y1; ++y) {
        for (int x = x0; x < tile.area_px.x1; ++x) {
          const size_t at = map.At(x, y);
          if (!map.OnScreen(at)) continue;
          add({map.points[at], map.points[at + 1], map.points[at + 2]});
          if (!map.HasStreak(at)) continue;
          tile.streaked = true;
          const auto add_along = [&](float share) {
            const auto along = [&](int i) {
              return map.points[at + i] + share * map.streaks[at + i];
            };
            add({along(0), along(1), along(2)});
          };
          if (scattered) {
            for (float share : kStreakShares) add_along(share);
          } else {
            add_along(-0.5f), add_along(0.5f);
          }
        }
      }
      if (tile.points_m.Empty()) continue;
      if (scattered) tile.scattered_m = points_m;
      if (!bending_.Empty()) bending_.AddTile(tile.area_px, points_m);
      lit_.push_back(std::move(tile));
    }
  }
  bending_.Gather();
}

void Screen::Spoil(const Rect& area_px) {
  for (Tile& tile : lit_) tile.blank = tile.blank && !tile.area_px.Meets(area_px);
}

Work Screen::Plan(const Point& eye_m, int cube_px, const Point& background,
                  const std::optional<std::vector<Box>>& objects) {
  if (background != background_) Spoil({0, 0, width_, height_});
  background_ = background;
  outlines_.clear();
  if (bending_.Empty()) {
    for (const Tile& tile : lit_) {
      outlines_.push_back(tile.scattered_m.empty() ? OutlineOf(tile.points_m, eye_m, cube_px)
                                                   : OutlineOf(tile.scattered_m, eye_m, cube_px));
    }
  } else {
    bending_.Look(eye_m);
    for (const TileSight& sight : bending_.sights()) outlines_.push_back(OutlineOf(sight, cube_px));
  }
  std::array<std::vector<Rect>, 6> occupied;
  for (const Box& box : objects.value_or(std::vector<Box>())) {
    const Outline outline = OutlineOf(box, {}, cube_px, kObjectOverhangPx);
    for (int face = 0; face < 6; ++face) {
      if (!outline[face].Empty()) occupied[face].push_back(outline[face]);
    }
  }

  const CubeLayout layout = LayOutCube(outlines_, cube_px);
  Tiles plain(width_, height_), streaked(width_, height_), cube(layout.width, layout.height);
  for (size_t i = 0; i < lit_.size(); ++i) {
    const Outline& seen = outlines_[i];
    bool blank = objects.has_value();
    for (int face = 0; blank && face < 6; ++face) {
      blank = seen[face].Empty() ||
              std::none_of(occupied[face].begin(), occupied[face].end(),
                           [&](const Rect& object) { return object.Meets(seen[face]); });
    }
    if (blank && lit_[i].blank) continue;
    lit_[i].blank = blank;
    const int way = bending_.Empty() ? TileSight::kStraight : bending_.sights()[i].way;
    (lit_[i].streaked ? streaked : plain).Add(lit_[i].area_px, LabelOf(way));
    for (int face = 0; face < 6; ++face) {
      if (!seen[face].Empty()) cube.Add(layout.parts[face].InAtlas(seen[face]));
    }
  }
  Work work{layout, {}, cube};
  AddBatches(plain, false, bending_.fits(), work.batches);
  AddBatches(streaked, true, bending_.fits(), work.batches);
  return work;
}

}  // namespace freemovr
