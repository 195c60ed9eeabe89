// Stretches of pixels, joined into connected patches.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace flydra {

/// Pixels x0 <= x < x1 in rows y0 <= y < y1.
struct Box {
  int x0, y0, x1, y1;

  int width() const { return x1 - x0; }
  int height() const { return y1 - y0; }
  bool Overlaps(const Box& other) const {
    return x0 < other.x1 && other.x0 < x1 && y0 < other.y1 && other.y0 < y1;
  }
  Box With(const Box& other) const {
    return {std::min(x0, other.x0), std::min(y0, other.y0), std::max(x1, other.x1),
            std::max(y1, other.y1)};
  }
  /// By a margin, but not past an image's edges.
  Box Grown(int margin, int image_width, int image_height) const {
    return {std::max(x0 - margin, 0), std::max(y0 - margin, 0), std::min(x1 + margin, image_width),
            std::min(y1 + margin, image_height)};
  }
};

/// Neighbouring pixels of one row that are alike.
struct Run {
  int y, x0, x1, sign;
  int parent;  // union-find
  int next;    // in the same patch, or -1
};

/// Runs of one sign that touch, diagonal neighbours included.
struct Patch {
  Box box;
  int first_run, sign, area;
  int64_t strength = 0, limits = 0;  // the sums of its pixels' contrasts, and of their thresholds
};

class Runs {
 public:
  void Clear() { runs_.clear(); }
  /// Row by row, and from left to right.
  void Add(int y, int x0, int x1, int sign) {
    runs_.push_back({y, x0, x1, sign, static_cast<int>(runs_.size()), -1});
  }
  size_t size() const { return runs_.size(); }
  void Join(std::vector<Patch>& patches);

  template <class Visit>
  void ForEach(const Patch& patch, Visit visit) const {
    for (int i = patch.first_run; i >= 0; i = runs_[i].next) visit(runs_[i]);
  }

 private:
  int Root(int run);

  std::vector<Run> runs_;
  std::vector<int> patch_of_root_;
};

}  // namespace flydra
