// The walls of a tank, and light's way through one of them to an eye in the water.
//
// The reference is freemovr/geometry/refraction.py. A ray stays in the plane of the wall's normal,
// so a point is seen where it would be if it were only moved along that, to its apparent depth.
#pragma once

#include <array>
#include <vector>

namespace freemovr {

/// As freemovr_engine_cpp/walls.py lays it out. All walls have as many rows.
using WallRows = std::vector<std::array<float, 4>>;
/// Empty without a tank.
using Glass = std::vector<WallRows>;

struct Crossing {
  /// The apparent depth from the eye is their sum. One rises with the reach, and the other falls.
  double rising_m, falling_m;

  double Depth() const { return rising_m + falling_m; }
};

class Wall {
 public:
  using Vector = std::array<double, 3>;

  explicit Wall(const WallRows& rows);

  /// Two coordinates along the wall, and the distance beyond its wet face.
  Vector Local(const float* point_m) const;
  /// Those three directions.
  const std::array<Vector, 3>& axes() const { return axes_; }
  /// A point has to be farther beyond the wet face than this, to be seen through the wall.
  double Threshold(double eye_m) const;
  /// Which substance a point this far beyond the wet face is taken to be in.
  int SlabAt(double point_m) const;
  /// The ends are that far beyond the wet face, and the root of `reach_m2` apart along it.
  Crossing Cross(double eye_m, double point_m, double reach_m2) const;

 private:
  struct Slab {
    double end_m, index;
    mutable double depth_m = 0, ratio = 0;
  };

  std::array<Vector, 3> axes_;
  double offset_m_, rounding_m_, contact_m_;
  std::vector<Slab> slabs_;
};

}  // namespace freemovr
