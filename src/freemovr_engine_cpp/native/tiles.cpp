#include "tiles.h"

#include <algorithm>

namespace freemovr {
namespace {

int TilesFor(int size_px) { return (size_px + Tiles::kSizePx - 1) / Tiles::kSizePx; }

}  // namespace

Tiles::Tiles(int width_px, int height_px)
    : width_px_(width_px),
      height_px_(height_px),
      columns_(TilesFor(width_px)),
      rows_(TilesFor(height_px)),
      chosen_(columns_ * rows_) {}

void Tiles::Add(const Rect& area_px, int label) {
  const int x0 = std::max(area_px.x0, 0) / kSizePx, x1 = std::min(TilesFor(area_px.x1), columns_);
  const int y0 = std::max(area_px.y0, 0) / kSizePx, y1 = std::min(TilesFor(area_px.y1), rows_);
  for (int y = y0; y < y1; ++y) {
    for (int x = x0; x < x1; ++x) chosen_[y * columns_ + x] = label;
  }
}

double Tiles::Share() const {
  const double count = chosen_.size();
  return (count - std::count(chosen_.begin(), chosen_.end(), 0)) / std::max(count, 1.0);
}

std::vector<Rect> Tiles::Merged() const {
  std::vector<Rect> merged;
  std::vector<int> left = chosen_;
  for (int y0 = 0; y0 < rows_; ++y0) {
    for (int x0 = 0; x0 < columns_; ++x0) {
      int x1 = x0, y1 = y0;
      const int label = left[y0 * columns_ + x0];
      if (!label) continue;
      while (x1 < columns_ && left[y0 * columns_ + x1] == label) ++x1;
      for (; y1 < rows_; ++y1) {
        const auto run = left.begin() + y1 * columns_;
        if (std::count(run + x0, run + x1, label) < x1 - x0) break;
        std::fill(run + x0, run + x1, 0);
      }
      merged.push_back({x0 * kSizePx, y0 * kSizePx, std::min(x1 * kSizePx, width_px_),
                        std::min(y1 * kSizePx, height_px_)});
    }
  }
  return merged;
}

}  // namespace freemovr
