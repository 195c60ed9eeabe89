// The camera model of geometry/camera.py, with the derivatives that the filter needs.
#pragma once

#include <Eigen/Core>
#include <Eigen/Geometry>
#include <Eigen/LU>
#include <optional>

namespace flydra {

using Vector2 = Eigen::Vector2d;
using Vector3 = Eigen::Vector3d;
using Matrix2 = Eigen::Matrix2d;
using Matrix3 = Eigen::Matrix3d;
using Matrix23 = Eigen::Matrix<double, 2, 3>;
using Matrix34 = Eigen::Matrix<double, 3, 4>;

struct Lens {
  double fx, fy, cx, cy, k1, k2, p1, p2, k3, skew;
};

struct Water {
  double height_m;
  double air_over_water;  // the ratio of the refractive indices
};

/// A pixel with the lens's distortion removed.
struct IdealPixel {
  Vector2 position;
  Matrix2 ideal_from_raw;  // for small steps
};

struct Projection {
  Vector2 pixel;      // ideal
  Matrix23 jacobian;  // pixels per metre
  bool positive;      // the side of the camera; which one is its front depends on the matrix's sign

  double PxPerM() const { return std::sqrt(jacobian.squaredNorm() / 2); }
};

/// Both directions from the origin count, since a matrix's sign is arbitrary.
struct Line {
  Vector3 origin_m, direction;

  Vector3 AtHeight(double z_m) const {
    return origin_m + direction * ((z_m - origin_m.z()) / direction.z());
  }
};

class Camera {
 public:
  Camera(const Matrix34& matrix, const std::optional<Lens>& lens, int width, int height,
         const std::optional<Water>& water);

  /// Empty for a pixel that is not finite, or that the lens cannot have produced.
  std::optional<IdealPixel> Undistort(const Vector2& raw_px) const;
  /// The raw pixel, and its derivative by the ideal one.
  std::pair<Vector2, Matrix2> Distort(const Vector2& ideal_px) const;
  /// Through the water's surface, for a point below it.
  Projection Project(const Vector3& point_m) const;
  Line LineInAir(const Vector2& ideal_px) const;
  /// The same sight line below the surface. Needs water.
  Line LineInWater(const Line& in_air) const;
  /// Whether an ideal pixel lies on the sensor, roughly.
  bool Covers(const Vector2& ideal_px) const { return sensor_.contains(ideal_px); }
  const std::optional<Water>& water() const { return water_; }

 private:
  Projection ProjectInAir(const Vector3& point_m) const;

  Matrix34 matrix_;
  Matrix3 direction_from_pixel_;
  Vector3 centre_m_;
  std::optional<Lens> lens_;
  std::optional<Water> water_;
  Eigen::AlignedBox2d sensor_;
};

}  // namespace flydra
