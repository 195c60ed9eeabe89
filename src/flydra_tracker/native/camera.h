// The camera model of geometry/camera.py, with the derivatives that the filter needs.
#pragma once

#include <Eigen/Core>
#include <Eigen/Geometry>
#include <Eigen/LU>
#include <optional>

#include "water.h"

namespace flydra {

using Vector2 = Eigen::Vector2d;
using Matrix2 = Eigen::Matrix2d;
using Matrix3 = Eigen::Matrix3d;
using Matrix23 = Eigen::Matrix<double, 2, 3>;
using Matrix34 = Eigen::Matrix<double, 3, 4>;

struct Lens {
  double fx, fy, cx, cy, k1, k2, p1, p2, k3, skew;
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

class Camera {
 public:
  Camera(const Matrix34& matrix, const std::optional<Lens>& lens, int width, int height,
         const std::optional<Water>& water);

  /// Empty for a pixel that is not finite, or that the lens cannot have produced.
  std::optional<IdealPixel> Undistort(const Vector2& raw_px) const;
  /// The raw pixel, and its derivative by the ideal one.
  std::pair<Vector2, Matrix2> Distort(const Vector2& ideal_px) const;
  /// Through a wall that has no end. Straight if there is none, or the point is beyond it.
  Projection Project(const Vector3& point_m, int wall) const;
  Projection Project(const Vector3& point_m, const Path& path) const;
  /// As Water::FindPaths, but there is only one outside a tank.
  void FindPaths(const Vector3& point_m, double radius_m, bool mirrored,
                 std::vector<Path>& paths) const;
  Line LineInAir(const Vector2& ideal_px) const;
  /// Whether an ideal pixel lies on the sensor, roughly.
  bool Covers(const Vector2& ideal_px) const { return sensor_.contains(ideal_px); }
  const std::optional<Water>& water() const { return water_; }
  const Vector3& centre_m() const { return centre_m_; }
  bool has_tank() const { return water_ && water_->is_tank(); }
  /// With no tank, the one through which it sees everything.
  int only_wall() const { return water_ ? 0 : kNoWall; }

 private:
  Projection ProjectInAir(const Vector3& point_m) const;

  Matrix34 matrix_;
  Matrix3 direction_from_pixel_;
  Vector3 centre_m_;
  std::optional<Lens> lens_;
  std::optional<Water> water_;
  Eigen::AlignedBox2d sensor_;
};

/// How far an animal's mirror image, `gap_px` away, may pull the centre of a blob that holds both.
/// Zero if the two cannot touch.
Vector2 PullOfImage(const Vector2& gap_px, double strength, double length_px);

}  // namespace flydra
