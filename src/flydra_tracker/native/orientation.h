// Which way an animal points, from its blobs' long axes and from where it goes.
#pragma once

#include <cmath>
#include <optional>

#include "motion_filter.h"
#include "records.h"

namespace flydra {

/// arena_from_body, with no roll. A positive pitch raises the nose.
Eigen::Quaterniond Upright(double heading_rad, double pitch_rad);

/// Each elongated blob confines the body's axis to a plane. Two planes give the axis.
class AxisFit {
 public:
  explicit AxisFit(bool level) : level_(level) {}

  /// `along` is the blob's long axis; its length is its weight.
  void Add(const Matrix23& jacobian, const Vector2& along);
  /// A unit vector of either sign. Empty if the planes are too few, too alike or at odds.
  std::optional<Vector3> Axis() const;

 private:
  bool level_;
  int planes_ = 0;
  Matrix3 scatter_ = Matrix3::Zero();
};

struct Gait {
  double speed_m_per_s, body_length_m;
};

struct Course {
  Vector3 direction;  // unit
  double weight;      // as evidence of where the head is; 1 settles it
};

/// Where an animal is going. A slow one's velocity is lost in its noise, so its course shows only
/// once it has come a stride.
class CourseFinder {
 public:
  std::optional<Course> Update(const MotionFilter& filter, const Gait& gait, double step_s);

 private:
  std::optional<Vector3> start_m_;
  double elapsed_s_ = 0;
};

/// Follows the body's axis while that is steady, and otherwise the course.
class Orientation {
 public:
  void Update(const std::optional<Vector3>& axis, const std::optional<Course>& course,
              double step_s);
  /// Takes the place of `Update` when the body's shape shows which way the head lies.
  void Face(const std::optional<Vector3>& axis, const Vector3& towards_head);
  void WriteTo(Estimate& estimate) const;

 private:
  void JudgeSteadiness(const Vector3& axis, double step_s);

  Vector3 forward_ = Vector3::Zero();  // the last axis, head first
  bool has_axis_ = false;              // in this frame
  bool steady_ = false, by_axis_ = false;
  double axis_age_s_ = INFINITY;
  double wobble_ = 0.1;    // the running mean of the squared sine of the axis's turn
  double head_first_ = 0;  // the weight of moving head first, less that of moving tail first
  double heading_rad_ = NAN, pitch_rad_ = 0;
};

}  // namespace flydra
