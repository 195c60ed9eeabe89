// A simulated camera's picture: ellipsoids with skins round them, blurred, over a stored floor.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include "camera.h"

namespace flydra {

struct Viewpoint {
  Camera camera;
  Vector3 axis;
  double focal_px;
  double fold_px;  // beyond this from the middle, the lens's polynomial means nothing
};

/// An opacity, and the start and stop of a run of ellipsoids with a skin stretched round them.
using Link = std::tuple<double, size_t, size_t>;

struct Figure {
  const double* ellipsoids_m;  // for each: its centre, and its three semi-axes
  std::vector<bool> shown;     // for each: false if a tank's edge hides it
  std::vector<Link> links;     // the faintest first
  double soft_m, level, strength;
  Vector3 velocity_m_per_s;
  int wall;  // of a tank, through which it is seen
};

class Film {
 public:
  /// `clear_to_m` is how far each pixel sees, or empty if nothing is in the way.
  Film(int width, int height, std::vector<uint8_t> floor, std::vector<float> clear_to_m,
       double blur_px, double exposure_s);

  int width() const { return size_[0]; }
  int height() const { return size_[1]; }
  void Paint(const Viewpoint& viewpoint, const Figure& figure);
  /// Adds `levels` times a spot, which must lie inside the picture.
  void Shine(int left, int top, int columns, int rows, const double* spot, double levels);
  /// What has been painted so far becomes part of the floor.
  void Keep() { painted_.clear(); }
  /// Writes the picture with that noise added, and goes back to the bare floor.
  void Develop(const int8_t* noise, uint8_t* image);

 private:
  static constexpr int kCorners = 24;
  using Outline = std::array<Vector2, kCorners>;
  /// The pixels that a figure may touch, some of which may lie outside the picture.
  struct Patch {
    std::array<int, 2> first, size;
    int fine, middle;  // samples a pixel, for the skins and for the blur
  };

  void Fill(const Patch& patch, const Link& link);
  void Shrink(const Patch& patch);
  void Smear(const Patch& patch, const Vector2& smear_px, double blur_px);
  void Blur(const Patch& patch, double blur_px);
  void Set(int x, int y, double level);

  std::array<int, 2> size_;
  std::vector<uint8_t> picture_;
  std::vector<float> clear_to_m_;
  double blur_px_, exposure_s_;
  std::vector<std::pair<int, uint8_t>> painted_;  // each change, with the level before it
  std::vector<Outline> outlines_;
  std::vector<uint8_t> samples_;
  std::vector<float> opacity_, spare_;
};

}  // namespace flydra
