// A choice among the square tiles of an image, so that a pass can skip the others.
#pragma once

#include <vector>

#include "cube_layout.h"

namespace freemovr {

class Tiles {
 public:
  static constexpr int kSizePx = 32;

  Tiles() = default;
  Tiles(int width_px, int height_px);

  /// Chooses every tile that it meets. Only tiles with the same label, which is not 0, are merged.
  void Add(const Rect& area_px, int label = 1);
  int LabelOf(const Rect& merged_px) const {
    return chosen_[merged_px.y0 / kSizePx * columns_ + merged_px.x0 / kSizePx];
  }
  double Share() const;
  /// Few rectangles that cover the chosen tiles exactly, in pixels.
  std::vector<Rect> Merged() const;

 private:
  int width_px_ = 0, height_px_ = 0, columns_ = 0, rows_ = 0;
  std::vector<int> chosen_;
};

}  // namespace freemovr
