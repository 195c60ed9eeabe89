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

Projection Camera::Project(const Vector3& point_m) const {
  if (!water_ || !(point_m.z() < water_->height_m)) return ProjectInAir(point_m);
  const double above = centre_m_.z() - water_->height_m, depth = water_->height_m - point_m.z();
  const double ratio = water_->air_over_water;
  const Vector2 offset = (point_m - centre_m_).head<2>();
  const double reach = std::max(offset.norm(), 1e-12);
  // The reach is concave and rising in the tangent of the angle in air, so Newton's method climbs
  // to the root without overshooting.
  double tangent = 0, in_water = 0, growth = 1;
  for (int round = 0; round < 50; ++round) {
    const double flatten = 1 / std::sqrt(1 + (1 - ratio * ratio) * tangent * tangent);
    in_water = tangent * ratio * flatten;
    growth = above + depth * ratio * flatten * flatten * flatten;
    const double shortfall = reach - tangent * above - in_water * depth;
    tangent += shortfall / growth;
    if (shortfall < 1e-9) break;
  }
  const Vector2 outward = offset / reach;
  const double share = above * tangent / reach;
  Vector3 crossing;
  crossing << centre_m_.head<2>() + offset * share, water_->height_m;
  Matrix23 crossing_from_point;
  crossing_from_point << share * Matrix2::Identity() +
                             (above / growth - share) * outward * outward.transpose(),
      outward * (above * in_water / growth);
  Projection projection = ProjectInAir(crossing);
  projection.jacobian = (projection.jacobian.leftCols<2>() * crossing_from_point).eval();
  return projection;
}

Line Camera::LineInAir(const Vector2& ideal_px) const {
  return {centre_m_, (direction_from_pixel_ * ideal_px.homogeneous()).normalized()};
}

Line Camera::LineInWater(const Line& in_air) const {
  const double downwards = in_air.direction.z() < 0 ? 1 : -1;
  const Vector2 level = in_air.direction.head<2>() * (downwards * water_->air_over_water);
  return {in_air.AtHeight(water_->height_m),
          {level.x(), level.y(), -std::sqrt(1 - level.squaredNorm())}};
}

}  // namespace flydra
