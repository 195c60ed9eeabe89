// A Kalman smoother in Bryson and Frazier's form, which inverts no covariance and so also works on
// a plane. It runs several times. Each pass re-estimates how hard the animal was turning at each
// moment and which blobs are outliers, so straight runs come out smooth and turns stay sharp.
#include "smoother.h"

#include <algorithm>
#include <cmath>

namespace flydra {
namespace {

constexpr int kPasses = 4;
constexpr int kTurnWindowRows = 3;  // on each side
constexpr double kLeastStrength = 0.003, kGreatestStrength = 100;
constexpr double kInlierSigmas2 = 9;

struct Moment {
  Evidence evidence;  // about the offset from the reference
  Vector3 reference_m, velocity_m_per_s = Vector3::Zero();
  double strength = 1;  // of the process noise that leads here
  State predicted;
  Eigen::Matrix<double, 9, 6> covariance;  // of the prediction, with its position and velocity
  Vector3 pull;                            // the innovation, weighted by its inverse covariance
  Matrix3 weight;                          // that inverse covariance
  double noise_used, noise_expected;
};

struct IdealBlob {
  size_t moment, camera;
  double lead_s;
  Vector2 ideal_px;
};

std::vector<IdealBlob> Undistorted(const std::vector<Camera>& cameras, const Rows<5>& sightings) {
  std::vector<IdealBlob> blobs;
  blobs.reserve(sightings.rows());
  for (const auto& row : sightings.rowwise()) {
    const size_t camera = static_cast<size_t>(row[1]);
    if (const std::optional<IdealPixel> ideal = cameras.at(camera).Undistort(row.tail<2>())) {
      blobs.push_back({static_cast<size_t>(row[0]), camera, row[2], ideal->position});
    }
  }
  return blobs;
}

// By columns, since Eigen does not vectorise products with 9 rows.
Eigen::Matrix<double, 9, 3> Times(const StateCovariance& left,
                                  const Eigen::Matrix<double, 9, 3>& right) {
  Eigen::Matrix<double, 9, 3> product;
  for (int j = 0; j < 3; ++j) {
    State sum = left.col(0) * right(0, j);
#pragma GCC unroll 8
    for (int k = 1; k < 9; ++k) sum += left.col(k) * right(k, j);
    product.col(j) = sum;
  }
  return product;
}

// The process noise joins only the position, velocity and acceleration of the same axis.
void TallyNoise(const MotionStep& step, const State& gradient, const StateCovariance& curvature,
                Moment& moment) {
  moment.noise_used = moment.noise_expected = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const Vector3 slope(gradient[axis], gradient[3 + axis], gradient[6 + axis]);
    const Eigen::Map<const Matrix3, 0, Eigen::Stride<27, 3>> bend(&curvature(axis, axis));
    const double strength = moment.strength * step.free_axes[axis];
    moment.noise_used += strength * slope.dot(step.noise * slope);
    moment.noise_expected += strength * bend.cwiseProduct(step.noise).sum();
  }
}

class Smoother {
 public:
  Smoother(const MotionSettings& settings, double body_length_m, const Rows<4>& live)
      : settings_(settings),
        body_length_m_(body_length_m),
        live_(live),
        step_(settings, 0),
        moments_(live.rows()) {
    for (int k = 0; k < live.rows(); ++k) moments_[k].reference_m = live.row(k).tail<3>();
  }

  void Observe(const std::vector<Camera>& cameras, const std::vector<double>& noise_px,
               const std::vector<IdealBlob>& blobs) {
    for (Moment& moment : moments_) moment.evidence = {};
    for (const auto& [place, camera, lead_s, ideal_px] : blobs) {
      Moment& moment = moments_.at(place);
      const Camera& model = cameras[camera];
      const Vector3 point_m = moment.reference_m + lead_s * moment.velocity_m_per_s;
      const Projection projection = model.has_tank() ? ThroughNearestWall(model, point_m, ideal_px)
                                                     : model.Project(point_m, model.only_wall());
      const Vector2 residual = ideal_px - projection.pixel;
      const double variance =
          std::max(std::pow(noise_px.at(camera), 2), residual.squaredNorm() / kInlierSigmas2);
      if (paths_.size() < 2) {
        moment.evidence.AddRoundPixel(projection.jacobian, residual, 1 / variance);
      } else {
        Matrix2 covariance = variance * Matrix2::Identity();
        for (const Path& path : paths_) {
          const Vector2 pull = PullOfImage(model.Project(point_m, path).pixel - projection.pixel,
                                           path.strength, body_length_m_ * projection.PxPerM());
          // Only a blob that lies towards the image can hold it.
          if (pull.dot(residual) > noise_px[camera] * pull.norm())
            covariance += pull * pull.transpose();
        }
        moment.evidence += Evidence::FromPixel(projection.jacobian, residual, covariance.inverse());
      }
    }
  }

  void Forwards() {
    State state;
    state << moments_[0].reference_m, Vector3::Zero(), Vector3::Zero();
    const Matrix3 vague = 1e-3 * settings_.FreeAxes().asDiagonal();
    StateCovariance covariance = InitialCovariance(settings_, vague);
    for (size_t k = 0; k < moments_.size(); ++k) {
      Moment& moment = moments_[k];
      if (k) {
        state = StepTo(k).Advance(state);
        covariance = step_.Advance(covariance, moment.strength);
      }
      moment.predicted = state;
      moment.covariance = covariance.leftCols<6>();
      const Correction correction =
          Correct(moment.evidence, state.head<3>() - moment.reference_m, state, covariance);
      moment.pull = correction.pull;
      moment.weight = correction.weight;
    }
  }

  // Only the last pass has a result to fill.
  void Backwards(Rows<9>* result) {
    // The gradient and curvature of the later blobs' log likelihood in the predicted state.
    State gradient = State::Zero();
    StateCovariance curvature = StateCovariance::Zero();
    for (size_t k = moments_.size(); k-- > 0;) {
      Moment& moment = moments_[k];
      const Eigen::Matrix<double, 9, 3> cross = moment.covariance.leftCols<3>();
      const Eigen::Matrix<double, 9, 3> gain = cross.lazyProduct(moment.weight);
      gradient.head<3>() += (moment.pull - gain.transpose().lazyProduct(gradient)).eval();
      curvature.leftCols<3>() -= Times(curvature, gain);
      // It is symmetric, so only the corner needs the same product from the left.
      const Matrix3 corner = gain.transpose().lazyProduct(curvature.leftCols<3>());
      curvature.topLeftCorner<3, 3>() += moment.weight - corner;
      curvature.triangularView<Eigen::StrictlyUpper>() = curvature.transpose();

      const Eigen::Matrix<double, 6, 1> smoothed =
          moment.predicted.head<6>() + moment.covariance.transpose().lazyProduct(gradient);
      moment.reference_m = smoothed.head<3>();
      moment.velocity_m_per_s = smoothed.tail<3>();
      const MotionStep& step = StepTo(k);
      if (result) {
        const Vector3 learnt = Times(curvature, cross).cwiseProduct(cross).colwise().sum();
        result->row(k) << smoothed.transpose(),
            (cross.topRows<3>().diagonal() - learnt).transpose();
      } else {
        TallyNoise(step, gradient, curvature, moment);
      }
      gradient = step.Retreat(gradient);
      step.Retreat(curvature);
    }
  }

  // Scales the noise by how much of it the smoothed path used, against how much was expected.
  void Reweigh() {
    const int count = moments_.size();
    for (int k = 1; k < count; ++k) {
      double used = 1e-12, expected = 1e-12;
      for (int j = std::max(k - kTurnWindowRows, 1); j <= std::min(k + kTurnWindowRows, count - 1);
           ++j) {
        used += moments_[j].noise_used;
        expected += moments_[j].noise_expected;
      }
      moments_[k].strength =
          std::clamp(moments_[k].strength * used / expected, kLeastStrength, kGreatestStrength);
    }
  }

 private:
  // Leaves all the point's paths in paths_.
  Projection ThroughNearestWall(const Camera& camera, const Vector3& point_m,
                                const Vector2& pixel) {
    camera.water()->FindPaths(camera.centre_m(), point_m, body_length_m_ / 2, true, paths_);
    Projection nearest = camera.Project(point_m, paths_[0]);
    for (size_t i = 1; i < paths_.size() && !paths_[i].reflections; ++i) {
      const Projection other = camera.Project(point_m, paths_[i]);
      if ((other.pixel - pixel).norm() < (nearest.pixel - pixel).norm()) nearest = other;
    }
    return nearest;
  }

  const MotionStep& StepTo(size_t k) {
    if (live_(k, 0) != step_.step_s) step_ = MotionStep(settings_, live_(k, 0));
    return step_;
  }

  const MotionSettings& settings_;
  const double body_length_m_;
  const Rows<4>& live_;
  MotionStep step_;
  std::vector<Moment> moments_;
  std::vector<Path> paths_;
};

}  // namespace

Rows<9> Smooth(const MotionSettings& settings, double body_length_m,
               const std::vector<Camera>& cameras, const std::vector<double>& noise_px,
               const Rows<4>& live, const Rows<5>& sightings) {
  Rows<9> result(live.rows(), 9);
  if (!live.rows()) return result;
  Smoother smoother(settings, body_length_m, live);
  const std::vector<IdealBlob> blobs = Undistorted(cameras, sightings);
  for (int pass = 0; pass < kPasses; ++pass) {
    if (pass) smoother.Reweigh();
    smoother.Observe(cameras, noise_px, blobs);
    smoother.Forwards();
    smoother.Backwards(pass + 1 == kPasses ? &result : nullptr);
  }
  return result;
}

}  // namespace flydra
