#include "motion_filter.h"

#include <algorithm>
#include <cmath>

namespace flydra {
namespace {

// Cruising, steering and turning hard: variances relative to a typical turn's, and shares of time.
constexpr std::array<double, kModes> kModeStrength = {0.003, 0.2, 10};
constexpr std::array<double, kModes> kModeShare = {0.6, 0.3, 0.1};
constexpr double kModeLifeTurns = 2;  // how long a mode lasts, in multiples of turn_s

// Plain loops, since Eigen does not vectorise products with 9 rows.
void AddOuter(const State& vector, double sign, StateCovariance& matrix) {
  const State copy = vector;
  for (int j = 0; j < 9; ++j) {
    const double factor = sign * copy[j];
    for (int i = 0; i < 9; ++i) matrix(i, j) += copy[i] * factor;
  }
}

}  // namespace

MotionStep::MotionStep(const MotionSettings& settings, double step_s)
    : step_s(step_s), free_axes(settings.FreeAxes()) {
  // Singer's model: an acceleration decays with the time constant turn_s.
  const double tau = settings.turn_s;
  const auto response = [tau](double t) {
    const double faded = -std::expm1(-t / tau);
    return Vector3(tau * (t - tau * faded), tau * faded, 1 - faded);
  };
  transition << Vector3::UnitX(), Vector3(step_s, 1, 0), response(step_s);
  // The closed form of this integral cancels badly for short steps.
  constexpr int kSlices = 16;
  noise.setZero();
  for (int i = 0; i < kSlices; ++i) {
    const Vector3 effect = response((i + 0.5) * step_s / kSlices);
    noise += effect * effect.transpose();
  }
  noise *= 2 * std::pow(settings.acceleration_m_per_s2, 2) / tau * step_s / kSlices;
  const double stay = std::exp(-step_s / (kModeLifeTurns * tau));
  for (int to = 0; to < kModes; ++to) switching.col(to).setConstant((1 - stay) * kModeShare[to]);
  switching.diagonal().array() += stay;
}

State MotionStep::Advance(const State& state) const {
  State next;
  next << state.head<3>() + step_s * state.segment<3>(3) + transition(0, 2) * state.tail<3>(),
      state.segment<3>(3) + transition(1, 2) * state.tail<3>(), transition(2, 2) * state.tail<3>();
  return next;
}

StateCovariance MotionStep::Advance(const StateCovariance& covariance, double strength) const {
  // Each pair of axes has its own 3x3 covariance of position, velocity and acceleration.
  const auto advance = [this](double(&values)[3]) {
    values[0] += step_s * values[1] + transition(0, 2) * values[2];
    values[1] += transition(1, 2) * values[2];
    values[2] *= transition(2, 2);
  };
  StateCovariance next;
#pragma GCC unroll 3
  for (int b = 0; b < 3; ++b) {
#pragma GCC unroll 3
    for (int a = b; a < 3; ++a) {
      double half[3][3];
      for (int j = 0; j < 3; ++j) {
        for (int i = 0; i < 3; ++i) half[j][i] = covariance(3 * i + a, 3 * j + b);
        advance(half[j]);
      }
      for (int i = 0; i < 3; ++i) {
        double row[3] = {half[0][i], half[1][i], half[2][i]};
        advance(row);
        for (int j = 0; j < 3; ++j) {
          if (a == b) row[j] += strength * free_axes[a] * noise(i, j);
          next(3 * i + a, 3 * j + b) = next(3 * j + b, 3 * i + a) = row[j];
        }
      }
    }
  }
  return next;
}

State MotionStep::Retreat(const State& gradient) const {
  State earlier;
  Eigen::Map<Matrix3>(earlier.data()) = Eigen::Map<const Matrix3>(gradient.data()) * transition;
  return earlier;
}

void MotionStep::Retreat(StateCovariance& curvature) const {
  const double reach = transition(0, 2), gain = transition(1, 2), left = transition(2, 2);
  const auto retreat = [=, step = step_s](double position, double& velocity, double& acceleration) {
    acceleration = reach * position + gain * velocity + left * acceleration;
    velocity += step * position;
  };
  double* const cells = curvature.data();
  for (int i = 0; i < 27; ++i) retreat(cells[i], cells[27 + i], cells[54 + i]);
  for (double* column = cells; column < cells + 81; column += 9) {
    for (int axis = 0; axis < 3; ++axis) retreat(column[axis], column[3 + axis], column[6 + axis]);
  }
}

Correction Correct(const Evidence& evidence, const Vector3& offset_m, State& state,
                   StateCovariance& covariance) {
  const Vector3 innovation = evidence.pull - evidence.information * offset_m;
  const Eigen::Matrix<double, 9, 3> cross = covariance.leftCols<3>();
  const Matrix3 growth = evidence.Growth(cross.topRows<3>());
  const Matrix3 shrink = growth.inverse(), weight = shrink * evidence.information;
  const Vector3 pull = shrink * innovation;
  const State step = cross.lazyProduct(pull);
  const Eigen::Matrix<double, 9, 3> gain = cross.lazyProduct(weight);
  state += step;
#pragma GCC unroll 9
  for (int j = 0; j < 9; ++j) {
    for (int i = j; i < 9; ++i) {
      covariance(i, j) -=
          gain(i, 0) * cross(j, 0) + gain(i, 1) * cross(j, 1) + gain(i, 2) * cross(j, 2);
    }
  }
  covariance.triangularView<Eigen::StrictlyUpper>() = covariance.transpose();
  const double fit = offset_m.dot(evidence.pull + innovation) + innovation.dot(step.head<3>());
  return {pull, weight, (fit - std::log(growth.determinant())) / 2};
}

StateCovariance InitialCovariance(const MotionSettings& settings, const Matrix3& of_position) {
  StateCovariance covariance = StateCovariance::Zero();
  covariance.topLeftCorner<3, 3>() = of_position;
  covariance.diagonal().segment<3>(3) = std::pow(settings.speed_m_per_s, 2) * settings.FreeAxes();
  covariance.diagonal().tail<3>() =
      std::pow(settings.acceleration_m_per_s2, 2) * settings.FreeAxes();
  return covariance;
}

MotionFilter::MotionFilter(const MotionSettings& settings, const Vector3& position_m,
                           const Matrix3& position_covariance) {
  mean_ << position_m, Vector3::Zero(), Vector3::Zero();
  const StateCovariance covariance = InitialCovariance(settings, position_covariance);
  for (int i = 0; i < kModes; ++i) modes_[i] = {mean_, covariance, kModeShare[i]};
}

void MotionFilter::Predict(const MotionStep& step) {
  // Moments about the common mean, so that mixing is a weighted sum.
  std::array<State, kModes> offsets;
  std::array<StateCovariance, kModes> moments;
  Eigen::Matrix<double, kModes, 1> before;
  for (int i = 0; i < kModes; ++i) {
    offsets[i] = modes_[i].state - mean_;
    AddOuter(offsets[i], 1, moments[i] = modes_[i].covariance);
    before[i] = modes_[i].probability;
  }
  for (int to = 0; to < kModes; ++to) {
    Mode& mode = modes_[to];
    Eigen::Matrix<double, kModes, 1> weights = before.cwiseProduct(step.switching.col(to));
    mode.probability = weights.sum();
    weights /= mode.probability;
    static_assert(kModes == 3);
    const State offset =
        weights[0] * offsets[0] + weights[1] * offsets[1] + weights[2] * offsets[2];
    StateCovariance moment =
        weights[0] * moments[0] + weights[1] * moments[1] + weights[2] * moments[2];
    AddOuter(offset, -1, moment);
    mode.state = step.Advance(State(mean_ + offset));
    mode.covariance = step.Advance(moment, kModeStrength[to]);
  }
  Combine();
}

void MotionFilter::Update(const Evidence& evidence) {
  std::array<double, kModes> log_likelihood;
  for (int i = 0; i < kModes; ++i) {
    Mode& mode = modes_[i];
    const Vector3 offset_m = mode.state.head<3>() - position_m();
    log_likelihood[i] = Correct(evidence, offset_m, mode.state, mode.covariance).log_likelihood;
  }
  const double best = *std::max_element(log_likelihood.begin(), log_likelihood.end());
  double total = 0;
  for (int i = 0; i < kModes; ++i) {
    total += modes_[i].probability *= std::exp(std::max(log_likelihood[i] - best, -100.0));
  }
  for (Mode& mode : modes_) mode.probability /= total;
  Combine();
}

void MotionFilter::Combine() {
  // As offsets, so that a coordinate on which all modes agree stays exact.
  mean_ = modes_[0].state;
  for (int i = 1; i < kModes; ++i) {
    mean_ += modes_[i].probability * (modes_[i].state - modes_[0].state);
  }
}

Matrix3 MotionFilter::Covariance(int first) const {
  Matrix3 covariance = Matrix3::Zero();
  for (const Mode& mode : modes_) {
    const Vector3 offset = (mode.state - mean_).segment<3>(first);
    covariance += mode.probability *
                  (mode.covariance.block<3, 3>(first, first) + offset * offset.transpose());
  }
  return covariance;
}

Matrix3 MotionFilter::WidestCovariance() const {
  const Mode& mode = modes_.back();
  const Vector3 offset = mode.state.head<3>() - position_m();
  return mode.covariance.topLeftCorner<3, 3>() + offset * offset.transpose();
}

}  // namespace flydra
