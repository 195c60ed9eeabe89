#include "camera.h"

#include <cmath>

namespace flydra {
namespace {

Matrix2 Focal(const Lens& lens) {
  Matrix2 focal;
  focal << lens.fx, lens.fx * lens.skew, 0, lens.fy;
  return focal;
}

struct Bent {
  Vector2 position;
  Matrix2 derivative;
  double gain;
};

// In focal lengths from the lens's centre.
inline Bent Bend(const Lens& lens, const Vector2& ideal) {
  const auto& [fx, fy, cx, cy, k1, k2, p1, p2, k3, skew] = lens;
  const double x = ideal.x(), y = ideal.y(), r2 = x * x + y * y;
  const double gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3));
  const double slope = 2 * (k1 + r2 * (2 * k2 + 3 * k3 * r2));
  const Vector2 bent(gain * x + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
                     gain * y + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y);
  const double mixed = slope * x * y + 2 * p1 * x + 2 * p2 * y;
  Matrix2 derivative;
  derivative << gain + slope * x * x + 2 * p1 * y + 6 * p2 * x, mixed, mixed,
      gain + slope * y * y + 6 * p1 * y + 2 * p2 * x;
  return {bent, derivative, gain};
}

}  // namespace

Camera::Camera(const Matrix34& matrix, const std::optional<Lens>& lens, int width, int height,
               const std::optional<Water>& water)
    : matrix_(matrix),
      direction_from_pixel_(matrix.leftCols<3>().inverse()),
      centre_m_(-direction_from_pixel_ * matrix.col(3)),
      lens_(lens),
      water_(water),
      sensor_(Vector2(0, 0), Vector2(width - 1, height - 1)) {}

std::optional<IdealPixel> Camera::Undistort(const Vector2& raw_px) const {
  if (!raw_px.allFinite()) return std::nullopt;
  if (!lens_) return IdealPixel{raw_px, Matrix2::Identity()};
  const Matrix2 focal = Focal(*lens_), inverse_focal = focal.inverse();
  const Vector2 centre(lens_->cx, lens_->cy), target = inverse_focal * (raw_px - centre);
  Vector2 guess = target;
  for (int round = 0; round < 30; ++round) {
    const auto [bent, derivative, gain] = Bend(*lens_, guess);
    const Matrix2 inverse = derivative.inverse();
    const Vector2 step = inverse * (target - bent);
    guess += step;
    if (step.squaredNorm() < 1e-10) {  // Newton's next step would be about its square
      if (gain <= 0) break;
      return IdealPixel{focal * guess + centre, focal * inverse * inverse_focal};
    }
  }
  return std::nullopt;
}

std::pair<Vector2, Matrix2> Camera::Distort(const Vector2& ideal_px) const {
  if (!lens_) return {ideal_px, Matrix2::Identity()};
  const Matrix2 focal = Focal(*lens_), inverse_focal = focal.inverse();
  const Vector2 centre(lens_->cx, lens_->cy);
  const Bent bent = Bend(*lens_, inverse_focal * (ideal_px - centre));
  return {focal * bent.position + centre, focal * bent.derivative * inverse_focal};
}

Projection Camera::ProjectInAir(const Vector3& point_m) const {
  const Vector3 scaled = matrix_.leftCols<3>() * point_m + matrix_.col(3);
  const double inverse = 1 / scaled.z();
  const Vector2 pixel = scaled.head<2>() * inverse;
  return {pixel, (matrix_.block<2, 3>(0, 0) - pixel * matrix_.block<1, 3>(2, 0)) * inverse,
          scaled.z() > 0};
}

Projection Camera::Project(const Vector3& point_m, int through) const {
  if (through == kNoWall) return ProjectInAir(point_m);
  const Wall& wall = water_->walls[through];
  if (!(wall.BeyondM(point_m) < wall.thickness_m)) return ProjectInAir(point_m);
  const auto [outward, reach_m, air_m, tangent, wet_tangent, growth_m] =
      water_->Cross(through, centre_m_, point_m);
  Projection projection = ProjectInAir(centre_m_ + air_m * (tangent * outward - wall.normal));
  // How that place on the dry face follows the point: sideways, outwards, and with its depth.
  const double share = air_m * tangent / reach_m, gain = air_m / growth_m;
  const Vector2 outward_px = projection.jacobian * outward;
  const Vector2 normal_px = projection.jacobian * wall.normal;
  projection.jacobian =
      share * projection.jacobian + (gain - share) * outward_px * outward.transpose() +
      (gain * wet_tangent * outward_px - share * normal_px) * wall.normal.transpose();
  return projection;
}

Projection Camera::Project(const Vector3& point_m, const Path& path) const {
  if (!path.reflections) return Project(point_m, path.wall);
  Projection projection = Project(path.image_from_point * point_m, path.wall);
  projection.jacobian = (projection.jacobian * path.image_from_point.linear()).eval();
  return projection;
}

void Camera::FindPaths(const Vector3& point_m, double radius_m, bool mirrored,
                       std::vector<Path>& paths) const {
  if (has_tank() && water_->Holds(point_m)) {
    water_->FindPaths(centre_m_, point_m, radius_m, mirrored, paths);
  } else {
    paths.assign(1, Path{has_tank() ? kNoWall : only_wall()});
  }
}

Line Camera::LineInAir(const Vector2& ideal_px) const {
  return {centre_m_, (direction_from_pixel_ * ideal_px.homogeneous()).normalized()};
}

Vector2 PullOfImage(const Vector2& gap_px, double strength, double length_px) {
  constexpr double kRimsPx = 4;
  return gap_px * (gap_px.norm() < length_px + kRimsPx ? strength / (1 + strength) : 0);
}

}  // namespace flydra
