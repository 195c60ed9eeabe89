// One animal's position, velocity and acceleration.
//
// Animals cruise and then turn sharply, and no single process noise suits both. So Kalman filters
// of different noise run side by side and are mixed by how well each predicts: the interacting
// multiple model filter (Blom and Bar-Shalom, 1988).
#pragma once

#include <array>

#include "camera.h"

namespace flydra {

constexpr int kModes = 3;
using State = Eigen::Matrix<double, 9, 1>;
using StateCovariance = Eigen::Matrix<double, 9, 9>;

/// What pixels say about a position's offset from a reference point, in information form. It may
/// leave directions unknown, as one camera does.
struct Evidence {
  Matrix3 information = Matrix3::Zero();
  Vector3 pull = Vector3::Zero();

  static Evidence FromPixel(const Matrix23& jacobian, const Vector2& residual_px,
                            const Matrix2& weight) {
    const Eigen::Matrix<double, 3, 2> weighted = jacobian.transpose() * weight;
    return {weighted * jacobian, weighted * residual_px};
  }
  /// Adds a pixel of equal weight in all directions, more quickly.
  void AddRoundPixel(const Matrix23& jacobian, const Vector2& residual_px, double weight) {
    for (int j = 0; j < 3; ++j) {
      pull[j] += weight * jacobian.col(j).dot(residual_px);
      for (int i = 0; i <= j; ++i) {
        information(j, i) = information(i, j) += weight * jacobian.col(i).dot(jacobian.col(j));
      }
    }
  }
  /// The factor by which it multiplies the precision of a prior.
  Matrix3 Growth(const Matrix3& prior) const { return Matrix3::Identity() + information * prior; }
  void operator+=(const Evidence& other) { information += other.information, pull += other.pull; }
  void operator-=(const Evidence& other) { information -= other.information, pull -= other.pull; }
};

/// A position's offset from a reference point.
struct Belief {
  Vector3 offset_m;
  Matrix3 covariance;

  /// `prior` is about the reference point, and may be singular.
  static Belief From(const Matrix3& prior, const Evidence& evidence) {
    const Matrix3 covariance = prior * evidence.Growth(prior).inverse();
    return {covariance * evidence.pull, covariance};
  }
};

struct MotionSettings {
  double acceleration_m_per_s2;  // typical of a turn
  double turn_s;                 // how long an acceleration lasts
  double speed_m_per_s;          // typical
  bool on_plane;                 // z is known and constant

  Vector3 FreeAxes() const { return {1, 1, on_plane ? 0.0 : 1.0}; }
};

/// One step in time, shared by all animals. The 3x3 matrices act on each axis's position, velocity
/// and acceleration.
struct MotionStep {
  MotionStep(const MotionSettings& settings, double step_s);

  State Advance(const State& state) const;
  /// `strength` scales the process noise of a typical turn.
  StateCovariance Advance(const StateCovariance& covariance, double strength) const;

  /// Carries a gradient back in time: the transposed transition.
  State Retreat(const State& gradient) const;
  /// The same for a second derivative, in place.
  void Retreat(StateCovariance& curvature) const;

  double step_s;
  Vector3 free_axes;
  Matrix3 transition, noise;
  Eigen::Matrix<double, kModes, kModes> switching;  // from row to column
};

/// Of an animal just found, whose motion is unknown.
StateCovariance InitialCovariance(const MotionSettings& settings, const Matrix3& of_position);

struct Correction {
  Vector3 pull;           // the innovation, weighted by its inverse covariance
  Matrix3 weight;         // that inverse covariance
  double log_likelihood;  // up to a constant that depends on the evidence alone
};

/// Kalman's update. `offset_m` is the state's position less the evidence's reference point.
Correction Correct(const Evidence& evidence, const Vector3& offset_m, State& state,
                   StateCovariance& covariance);

class MotionFilter {
 public:
  MotionFilter(const MotionSettings& settings, const Vector3& position_m,
               const Matrix3& position_covariance);

  void Predict(const MotionStep& step);
  /// The evidence is about the offset from the predicted position.
  void Update(const Evidence& evidence);

  Vector3 position_m() const { return mean_.head<3>(); }
  Vector3 velocity_m_per_s() const { return mean_.segment<3>(3); }
  Matrix3 PositionCovariance() const { return Covariance(0); }
  Matrix3 VelocityCovariance() const { return Covariance(3); }
  /// Of the position, should the animal be turning hard. Searches use it.
  Matrix3 WidestCovariance() const;

 private:
  struct Mode {
    State state;
    StateCovariance covariance;
    double probability;
  };

  Matrix3 Covariance(int first) const;
  void Combine();

  std::array<Mode, kModes> modes_;
  State mean_;
};

}  // namespace flydra
