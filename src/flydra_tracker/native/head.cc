#include "head.h"

#include <algorithm>
#include <cmath>

namespace flydra {
namespace {

constexpr double kHeadMemoryS = 0.3;  // a head outlives its last sighting by this much
// Images closer together than this show much the same posture, and count as one piece of evidence.
constexpr double kFreshPostureS = 0.04;
constexpr double kKnownOdds = 1.5, kMostOdds = 12;
constexpr double kTravelOdds = 3;  // for each body length, since animals seldom back up far
// The tip's wandering about the body's middle, in shares of their distance.
constexpr double kTipJitter = 0.08, kTipSwingPerS = 8;
constexpr double kTipNoiseShare = 0.015, kTipNoisePx = 0.3;  // of the length, and of any edge
constexpr double kGazeNoiseRad = 0.04, kGazeJitterRad = 0.1, kGazeSwingRadPerS = 10;
constexpr double kPitchJitterRad = 0.02, kPitchSwingRadPerS = 3, kUsualPitchRad = 1;
constexpr double kSizeMemoryS = 0.3, kSwingMemoryS = 0.03;

double Squared(double value) { return value * value; }

// The weight of a measurement under Cauchy's distribution, which lets one wrong camera be outvoted.
double Trust(double sigmas2) { return 1 / (1 + sigmas2 / 4); }

// A step in space that would look like this step in the image, and is as level as may be.
Vector3 LevelStep(const Matrix23& jacobian, const Vector2& step_px) {
  const Matrix3 spread = Vector3(1, 1, 0.02).asDiagonal();
  return spread * jacobian.transpose() * (jacobian * spread * jacobian.transpose()).inverse() *
         step_px;
}

}  // namespace

std::optional<IdealShape> IdealShape::From(const Shape& shape, const Camera& camera) {
  IdealShape ideal;
  for (const int i : {0, 1}) {
    const Shape::End& end = i ? shape.tail : shape.head;
    const std::optional<IdealPixel> tip = camera.Undistort({end.x, end.y});
    if (tip && std::isfinite(end.rad) && end.weight >= 0) {
      const Vector2 direction = tip->ideal_from_raw * Vector2(std::cos(end.rad), std::sin(end.rad));
      ideal.ends[i] = {tip->position, direction.normalized(), std::min(end.weight, 1.0)};
    } else if (i == 0) {
      return std::nullopt;
    } else {
      ideal.ends[1] = {ideal.ends[0].tip, -ideal.ends[0].direction, 0};
    }
  }
  ideal.length_px = (ideal.ends[0].tip - ideal.ends[1].tip).norm();
  ideal.eye_px = shape.eye_share > 0 ? std::min(shape.eye_share, 1.0) * ideal.length_px : 0;
  ideal.certainty = shape.certainty > 0 ? shape.certainty : 0;
  return ideal;
}

void HeadFilter::Update(std::vector<Sighting>& sightings, const MotionFilter& body, bool on_plane,
                        const std::optional<Course>& course, double step_s) {
  views_ = sightings.size();
  unseen_s_ += step_s;
  if (sightings.empty()) {
    swing_m_per_s_.setZero();
    if (started_ && unseen_s_ > kHeadMemoryS) *this = {};
    return;
  }
  bool afresh = !started_;
  if (afresh) Begin(sightings, body, on_plane);
  // After a leap, the end nearest to the old head may be either.
  if ((body.position_m() - middle_m_).norm() > reach_m_)
    head_first_ = std::min(head_first_, kKnownOdds);
  middle_m_ = body.position_m();
  const double odds = ChooseEnds(sightings, body);
  head_first_ += odds * (afresh ? 1 : std::min(step_s / kFreshPostureS, 1.0));
  if (course && !afresh) {
    const double lengths = body.velocity_m_per_s().norm() * step_s / (2 * reach_m_);
    head_first_ +=
        kTravelOdds * std::max(course->weight, lengths) * forward().dot(course->direction);
  }
  if (head_first_ < 0) {
    head_first_ = -head_first_, tip_m_ = -tip_m_, gaze_ = -gaze_;
    afresh = true;
    ChooseEnds(sightings, body);
  }
  head_first_ = std::min(head_first_, kMostOdds);
  known_ |= head_first_ > kKnownOdds;

  const Vector3 earlier_m = EyeOffsetM();
  double eye_m = 0, reach_m = 0;
  for (const Sighting& sighting : sightings) {
    const double share = 1 / (sighting.projection.PxPerM() * views_);
    eye_m += share * sighting.shape->eye_px;
    reach_m += share * std::max(sighting.shape->length_px / 2, 10.0);
  }
  const double rate = afresh ? 1 : std::min(unseen_s_ / kSizeMemoryS, 1.0);
  eye_behind_m_ += rate * (eye_m - eye_behind_m_);
  reach_m_ += rate * (std::max(reach_m, tip_m_.norm()) - reach_m_);
  const double elapsed_s = afresh ? 1 : unseen_s_;
  const double wander_m = reach_m_ * std::min(kTipJitter + kTipSwingPerS * elapsed_s, 1.0);
  FindTip(sightings, Squared(wander_m) * Vector3(1, 1, on_plane ? 0 : 0.25).asDiagonal());
  FindGaze(sightings, on_plane, elapsed_s);
  const Vector3 swing_m_per_s = (EyeOffsetM() - earlier_m) / elapsed_s;
  swing_m_per_s_ += (swing_m_per_s - swing_m_per_s_) * (elapsed_s / (elapsed_s + kSwingMemoryS));
  if (afresh) swing_m_per_s_.setZero();
  unseen_s_ = 0;
  if (!(tip_m_ + gaze_ + swing_m_per_s_).allFinite()) *this = {};
}

// Takes the surest camera's word for which end to follow.
void HeadFilter::Begin(std::vector<Sighting>& sightings, const MotionFilter& body, bool on_plane) {
  const Sighting& surest =
      *std::max_element(sightings.begin(), sightings.end(), [](const auto& a, const auto& b) {
        return (1 + a.shape->certainty) * a.shape->ends[0].weight <
               (1 + b.shape->certainty) * b.shape->ends[0].weight;
      });
  Projection middle = surest.camera->Project(body.position_m(), surest.wall);
  if (on_plane) middle.jacobian.col(2).setZero();
  tip_m_ = LevelStep(middle.jacobian, surest.shape->ends[0].tip - middle.pixel);
  gaze_ = LevelStep(middle.jacobian, surest.shape->ends[0].direction).normalized();
  started_ = true;
}

// In each camera, the end nearer to the one being followed. Returns their log odds of being heads.
double HeadFilter::ChooseEnds(std::vector<Sighting>& sightings, const MotionFilter& body) const {
  double odds = 0;
  for (Sighting& sighting : sightings) {
    const IdealShape& shape = *sighting.shape;
    sighting.projection = sighting.camera->Project(
        body.position_m() + tip_m_ + sighting.lead_s * body.velocity_m_per_s(), sighting.wall);
    const double nearer =
        (sighting.projection.jacobian * tip_m_).dot(shape.ends[0].tip - shape.ends[1].tip) /
        std::max(Squared(shape.length_px) / 2, 1.0);
    sighting.end = nearer + 0.1 * shape.certainty < 0;
    // Faint signs count for still less, since one odd posture can show them for seconds.
    const double certainty = std::min(shape.certainty, 1e3);
    odds += (sighting.end ? -1 : 1) * certainty * certainty / (certainty + 1);
  }
  return odds / std::sqrt(sightings.size());
}

void HeadFilter::FindTip(std::vector<Sighting>& sightings, const Matrix3& prior) {
  Belief belief{Vector3::Zero(), prior};
  for (int round = 0; round < 4; ++round) {
    Evidence evidence;
    for (Sighting& sighting : sightings) {
      const IdealShape::End& end = sighting.shape->ends[sighting.end];
      const Matrix23& jacobian = sighting.projection.jacobian;
      const Vector2 residual = end.tip - sighting.projection.pixel;
      const double noise = Squared(kTipNoisePx + kTipNoiseShare * sighting.shape->length_px);
      const double doubt = (jacobian * belief.covariance * jacobian.transpose()).trace() / 2;
      sighting.weight = end.weight * Trust((residual - jacobian * belief.offset_m).squaredNorm() /
                                           (noise + doubt));
      evidence +=
          Evidence::FromPixel(jacobian, residual, sighting.weight / noise * Matrix2::Identity());
    }
    belief = Belief::From(prior, evidence);
  }
  tip_m_ += belief.offset_m;
}

// Each camera confines the gaze to a plane, through water too. Those that look down say little
// about pitch, so the last pitch has a say as well.
void HeadFilter::FindGaze(const std::vector<Sighting>& sightings, bool on_plane, double step_s) {
  const auto direction = [](double yaw, double pitch) {
    return Vector3(std::cos(yaw) * std::cos(pitch), std::sin(yaw) * std::cos(pitch),
                   std::sin(pitch));
  };
  const Vector2 earlier(std::atan2(gaze_.y(), gaze_.x()),
                        std::asin(std::clamp(gaze_.z(), -1.0, 1.0)));
  const Vector2 firmness(1 / Squared(kGazeJitterRad + kGazeSwingRadPerS * step_s),
                         1 / Squared(kPitchJitterRad + kPitchSwingRadPerS * step_s));
  Vector2 angles = earlier;
  for (int round = 0; round < 5; ++round) {
    const Vector3 gaze = direction(angles[0], angles[1]);
    Eigen::Matrix<double, 3, 2> turns;
    turns << Vector3::UnitZ().cross(gaze), direction(angles[0], angles[1] + M_PI / 2) * !on_plane;
    Matrix2 normal = (firmness + Vector2(0, 1 / Squared(kUsualPitchRad))).asDiagonal();
    Vector2 pull =
        firmness.cwiseProduct(earlier - angles) - Vector2(0, angles[1] / Squared(kUsualPitchRad));
    for (const Sighting& sighting : sightings) {
      const Matrix23 jacobian = sighting.projection.jacobian / sighting.projection.PxPerM();
      const Vector2 seen = sighting.shape->ends[sighting.end].direction, expected = jacobian * gaze;
      const Vector2 across(-expected.y(), expected.x());
      // A head that points at the camera shows no direction.
      const double shown = std::max(expected.squaredNorm(), 1e-3);
      const double miss = std::atan2(across.dot(seen), expected.dot(seen));
      const Vector2 slope = (jacobian * turns).transpose() * across / shown;
      const double variance = Squared(kGazeNoiseRad) / shown;
      const double weight =
          sighting.weight / variance * (round < 2 ? 1 : Trust(miss * miss / variance));
      normal += weight * slope * slope.transpose();
      pull += weight * slope * miss;
    }
    angles += normal.inverse() * pull;
    angles[1] = on_plane ? 0 : std::clamp(angles[1], -1.5, 1.5);
  }
  gaze_ = direction(angles[0], angles[1]);
}

Vector3 HeadFilter::forward() const {
  // A Finder's point for the body may be the eyes themselves.
  return (tip_m_ + 0.05 * reach_m_ * gaze_).normalized();
}

void HeadFilter::WriteTo(Head& head, const MotionFilter& body) const {
  Eigen::Map<Vector3>(head.position_m) = body.position_m() + EyeOffsetM();
  Eigen::Map<Vector3>(head.velocity_m_per_s) = body.velocity_m_per_s() + swing_m_per_s_;
  Eigen::Map<Eigen::Quaterniond>(head.orientation_xyzw) =
      Upright(std::atan2(gaze_.y(), gaze_.x()), std::asin(std::clamp(gaze_.z(), -1.0, 1.0)));
  head.views = views_;
  head.source = kFromShape;
}

}  // namespace flydra
