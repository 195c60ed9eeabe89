// The water of geometry/refraction.py: all that lies on the wet side of some flat walls.
#pragma once

#include <Eigen/Core>
#include <Eigen/Geometry>
#include <optional>
#include <vector>

namespace flydra {

using Vector3 = Eigen::Vector3d;

constexpr int kNoWall = -1;

/// Both directions from the origin count, since a matrix's sign is arbitrary.
struct Line {
  Vector3 origin_m, direction;

  Vector3 AtHeight(double z_m) const {
    return origin_m + direction * ((z_m - origin_m.z()) / direction.z());
  }
};

struct Layer {
  double thickness_m, index;  // every index is relative to the air's
};

struct Wall {
  Vector3 point_m, normal;    // on its wet face, and outwards
  std::vector<Layer> layers;  // from the inside out
  double thickness_m;

  double BeyondM(const Vector3& other_m) const { return (other_m - point_m).dot(normal); }
};

/// Light's way from a point, through one wall, to an eye in the air.
struct Crossing {
  Vector3 outward;     // along the wall, from the eye towards the point
  double reach_m;      // how far that is
  double air_m;        // from the eye to the dry face
  double tangent;      // of the angle to the normal in the air
  double wet_tangent;  // and at the point
  double growth_m;     // of the reach, by the tangent in the air
};

/// One way in which an eye sees a point: through a wall, after any reflections.
struct Path {
  int wall = kNoWall;
  int reflections = 0;
  Eigen::AffineCompact3d image_from_point = Eigen::AffineCompact3d::Identity();
  double strength = 1;  // the share of the contrast that is left
  double margin_m = 0;  // by which it clears the edges of its walls
};

struct Water {
  double index;
  std::vector<Wall> walls;
  /// A tank's animals are all in it, or estimated to be at most this far outside. Water with no end
  /// has none, and may have animals above it.
  double slack_m;

  bool is_tank() const { return slack_m > 0; }
  /// Beyond the wet face of the wall that it is farthest beyond; negative if it is wet.
  double OutsideM(const Vector3& point_m, int except = kNoWall) const;
  bool Holds(const Vector3& point_m) const { return OutsideM(point_m) < slack_m; }
  /// As though the wall had no end. The point is not beyond its dry face, and the eye is.
  Crossing Cross(int wall, const Vector3& eye_m, const Vector3& point_m) const;
  /// The wall by which a line from the air comes in, and the line in the water.
  std::optional<std::pair<int, Line>> Enter(const Line& in_air) const;
  /// Those without a reflection come first, the clearest of them foremost. That one is always
  /// there; the others show at least a part of what lies within `radius_m` of the point.
  void FindPaths(const Vector3& eye_m, const Vector3& point_m, double radius_m, bool mirrored,
                 std::vector<Path>& paths) const;
};

}  // namespace flydra
