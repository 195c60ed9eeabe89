#include "orientation.h"

#include <Eigen/Eigenvalues>
#include <algorithm>

namespace flydra {
namespace {

constexpr double kAxisMemoryS = 0.1;  // an axis outlives its blobs by this much
// An animal may back up for this long, or this far, and keep its head.
constexpr double kBackwardsS = 0.5, kBackwardsLengths = 6;
constexpr double kFreshHeadFirst = 0.1;  // the say of a heading that came from the course alone
constexpr double kCreepingShare = 0.03, kBriskSigmas2 = 6;
constexpr double kStrideLengths = 0.2, kStrideSigmas = 6;  // less than this is fidgeting or noise
// The axis's turn from frame to frame: steady under 10 degrees RMS, and until it passes 20.
constexpr double kSteadySine2 = 0.03, kUnsteadySine2 = 0.12, kWobbleRate = 0.15;
constexpr double kLeastLevelShare = 0.2;  // a steeper axis or path says little about the heading
constexpr double kLeastAgreement =
    0.7;  // a cosine; an axis further from the head is not the body's

}  // namespace

Eigen::Quaterniond Upright(double heading_rad, double pitch_rad) {
  return Eigen::AngleAxisd(heading_rad, Vector3::UnitZ()) *
         Eigen::AngleAxisd(-pitch_rad, Vector3::UnitY());
}

void AxisFit::Add(const Matrix23& jacobian, const Vector2& along) {
  if (along.isZero()) return;
  // Going through the projection's derivative makes this hold under water too.
  const Vector3 normal = (jacobian.transpose() * Vector2(-along.y(), along.x())).normalized();
  scatter_ += along.squaredNorm() * normal * normal.transpose();
  ++planes_;
}

std::optional<Vector3> AxisFit::Axis() const {
  if (planes_ < (level_ ? 1 : 2)) return std::nullopt;
  Matrix3 scatter = scatter_;
  if (level_) {
    scatter.row(2).setZero();
    scatter.col(2).setZero();
    scatter(2, 2) = scatter_.trace();
  }
  Eigen::SelfAdjointEigenSolver<Matrix3> solver;
  const Vector3 spread = solver.computeDirect(scatter).eigenvalues();
  if (!(spread[1] > 0.01 * spread[2] && spread[1] > 4 * spread[0])) return std::nullopt;
  return solver.eigenvectors().col(0);
}

std::optional<Course> CourseFinder::Update(const MotionFilter& filter, const Gait& gait,
                                           double step_s) {
  elapsed_s_ += step_s;
  const Vector3 velocity = filter.velocity_m_per_s();
  const auto level_variance = [](const Matrix3& covariance) {
    return covariance(0, 0) + covariance(1, 1);
  };
  const double creeping = kCreepingShare * gait.speed_m_per_s;
  std::optional<Course> course;
  if (velocity.head<2>().squaredNorm() >
      std::max(kBriskSigmas2 * level_variance(filter.VelocityCovariance()), creeping * creeping)) {
    const double lengths = velocity.norm() * step_s / gait.body_length_m;
    course = {velocity.normalized(), std::max(step_s / kBackwardsS, lengths / kBackwardsLengths)};
  } else if (start_m_) {
    const Vector3 stride = filter.position_m() - *start_m_;
    const double least_m =
        std::max(kStrideLengths * gait.body_length_m,
                 kStrideSigmas * std::sqrt(level_variance(filter.PositionCovariance())));
    if (!(stride.head<2>().norm() > least_m)) return std::nullopt;
    // One stride back, after however long a rest, must not swap head and tail.
    course = {stride.normalized(), std::min(elapsed_s_ / kBackwardsS, 0.3)};
  }
  start_m_ = filter.position_m();
  elapsed_s_ = 0;
  return course;
}

void Orientation::Update(const std::optional<Vector3>& axis, const std::optional<Course>& course,
                         double step_s) {
  axis_age_s_ += step_s;
  has_axis_ = axis.has_value();
  if (axis) {
    JudgeSteadiness(*axis, step_s);
    const Vector3 remembered(std::cos(heading_rad_), std::sin(heading_rad_), 0);
    const Vector3 reference = by_axis_ || std::isnan(heading_rad_) ? forward_ : remembered;
    forward_ = axis->dot(reference) < 0 ? -*axis : *axis;
    axis_age_s_ = 0;
    if (course) {
      head_first_ = std::min(head_first_ + forward_.dot(course->direction) * course->weight, 1.0);
    }
    if (head_first_ < 0) forward_ = -forward_, head_first_ = -head_first_;
  }
  const auto steer = [this](const Vector3& direction) {
    if (direction.head<2>().norm() < kLeastLevelShare) return false;
    heading_rad_ = std::atan2(direction.y(), direction.x());
    return true;
  };
  // Until the animal has moved, nothing tells its head from its tail.
  by_axis_ = steady_ && axis_age_s_ <= kAxisMemoryS && head_first_ > 0;
  if (by_axis_) pitch_rad_ = std::asin(std::clamp(forward_.z(), -1.0, 1.0));
  if (!(by_axis_ && steer(forward_)) && course && steer(course->direction) && !by_axis_) {
    pitch_rad_ = 0;
    head_first_ = std::min(head_first_, kFreshHeadFirst);
  }
}

void Orientation::Face(const std::optional<Vector3>& axis, const Vector3& towards_head) {
  const double agreement = axis ? axis->dot(towards_head) : 0;
  forward_ =
      std::abs(agreement) > kLeastAgreement ? std::copysign(1.0, agreement) * *axis : towards_head;
  has_axis_ = steady_ = by_axis_ = true;
  axis_age_s_ = wobble_ = 0;
  head_first_ = 1;
  heading_rad_ = std::atan2(forward_.y(), forward_.x());
  pitch_rad_ = std::asin(std::clamp(forward_.z(), -1.0, 1.0));
}

// Beating wings and blobs of a few pixels give an axis that jumps about, and says nothing.
void Orientation::JudgeSteadiness(const Vector3& axis, double step_s) {
  const double sine2 =
      axis_age_s_ <= kAxisMemoryS + step_s ? axis.cross(forward_).squaredNorm() : kUnsteadySine2;
  wobble_ += kWobbleRate * (sine2 - wobble_);
  steady_ = wobble_ < (steady_ ? kUnsteadySine2 : kSteadySine2);
}

void Orientation::WriteTo(Estimate& estimate) const {
  estimate.heading_rad = heading_rad_;
  Eigen::Map<Vector3>(estimate.body_axis) = has_axis_ ? forward_ : Vector3::Constant(NAN);
  Eigen::Map<Eigen::Quaterniond> arena_from_body(estimate.orientation_xyzw);
  arena_from_body.setIdentity();
  if (std::isnan(heading_rad_)) return;
  arena_from_body = Upright(heading_rad_, pitch_rad_);
}

}  // namespace flydra
