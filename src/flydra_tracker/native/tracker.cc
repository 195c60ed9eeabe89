#include "tracker.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "birth.h"

namespace flydra {
namespace {

constexpr double kLeastNoisePx = 0.2;
constexpr double kNoiseMemory = 400, kNoisePrior = 6;  // in degrees of freedom
constexpr double kNoiseClip = 12;         // variances; one outlier must not raise the noise much
constexpr double kDartSpeeds = 2;         // an escape, in multiples of a brisk speed
constexpr double kLeastOrientedArea = 8;  // the shape of a smaller blob is that of the pixel grid
// Cameras see different sides of a body, so their centres of it differ by shares of its size.
constexpr double kBodyTolerance = 0.3, kBodyNoise = 0.015;
constexpr double kMovedPx = 5, kMovedSizes = 0.7;
constexpr double kLeastHeirSize = 0.4;  // a smaller blob is a speck that the animal has uncovered
constexpr double kLeastHeadedPx = 10;
constexpr double kStirredPx = 0.6, kStirredSizes = 0.1;
constexpr size_t kMaxTracks = 1000;
constexpr int kMaxSideVotes = 1000;
constexpr double kDiscrepancyReach = 15;  // in tolerances
// Support counts the pixel coordinates that a track's positions leave over, and that still agree.
constexpr int kSupportToBegin = 6, kSupportToResume = 2;
// In multiples of max_unseen_s. A track outlives its reports, so that its animal keeps its number.
constexpr double kUnseenLife = 3, kUnfixedLife = 10, kCrowdedLife = 4;

int Support(int views) { return std::max(2 * views - 3, 2); }

bool Near(const Track& track, const Vector3& position_m, double reach_m) {
  return (track.filter.position_m() - position_m).squaredNorm() < reach_m * reach_m;
}

bool ShareABlob(const Track& a, const Track& b) {
  for (size_t camera = 0; camera < a.views.size(); ++camera) {
    if (a.views[camera].shared && a.views[camera].blob == b.views[camera].blob) return true;
  }
  return false;
}

}  // namespace

Tracker::Tracker(const TrackerSettings& settings, const std::vector<Camera>& cameras,
                 int64_t first_obj_id)
    : settings_(settings),
      step_(settings.motion, 0),
      associator_(settings),
      roll_(settings, first_obj_id),
      discrepancies_(cameras.size()) {
  for (const Camera& camera : cameras) {
    Observer& observer = observers_.emplace_back(Observer{camera, 0});
    observer.variance_px2 = settings.pixel_noise_px * settings.pixel_noise_px;
    observer.redundancy = kNoisePrior;
    observer.squared_residuals = kNoisePrior * observer.variance_px2;
  }
}

void Tracker::Update(double step_s, double period_s, const std::vector<PointSpan>& points) {
  if (step_s != step_.step_s) step_ = MotionStep(settings_.motion, step_s);
  for (size_t camera = 0; camera < observers_.size(); ++camera) {
    Load(observers_[camera], points[camera], period_s);
  }
  if (step_s > kUnseenLife * settings_.max_unseen_s) Clear();
  for (Track& track : tracks_) track.filter.Predict(step_);
  associator_.Associate(observers_, tracks_);
  for (Track& track : tracks_) Observe(track, step_s);
  Sample(step_s);
  for (Track& track : tracks_) HandOver(track);
  MarkTwins(step_s);
  roll_.Age(step_s);
  for (const Track& track : tracks_) {
    if (track.obj_id >= 0 && Lost(track)) roll_.Retire(track);
  }
  tracks_.erase(std::remove_if(tracks_.begin(), tracks_.end(),
                               [this](const Track& track) { return Lost(track); }),
                tracks_.end());
  estimates_.clear();
  associations_.clear();
  heads_.clear();
  ++census_.frames;
  for (Track& track : tracks_) Review(track);
  for (const Track& track : tracks_) {
    if (track.reported) Report(track);
  }
  AddBirths();
}

TrackBlock Tracker::UpdateMany(const std::vector<double>& steps_s, double period_s,
                               const int64_t* counts, const double* leads_s, PointSpan points) {
  TrackBlock block;
  std::vector<PointSpan> spans(observers_.size());
  for (const double step_s : steps_s) {
    for (PointSpan& span : spans) {
      const int64_t count = *counts++;
      span = {points.data, static_cast<size_t>(std::max<int64_t>(count, 0)), count >= 0, *leads_s++,
              points.shapes};
      if (span.size > points.size) throw std::invalid_argument("the counts exceed the points");
      points.data += span.size;
      points.size -= span.size;
      if (points.shapes) points.shapes += span.size;
    }
    Update(step_s, period_s, spans);
    block.estimates.insert(block.estimates.end(), estimates_.begin(), estimates_.end());
    block.associations.insert(block.associations.end(), associations_.begin(), associations_.end());
    block.heads.insert(block.heads.end(), heads_.begin(), heads_.end());
    block.counts.push_back(estimates_.size());
    block.counts.push_back(associations_.size());
  }
  return block;
}

void Tracker::Load(Observer& observer, const PointSpan& points, double period_s) const {
  observer.reported = points.reported;
  observer.images += points.reported;
  observer.lead_s =
      settings_.free_running && std::abs(points.lead_s) <= period_s ? points.lead_s : 0;
  observer.blobs.clear();
  observer.shapes.clear();
  double largest_px = 0;
  for (size_t i = 0; i < points.size; ++i) {
    const Point& point = points.data[i];
    const std::optional<IdealPixel> ideal = observer.camera.Undistort({point.x, point.y});
    if (!ideal) continue;
    Vector2 along = Vector2::Zero();
    if (point.eccentricity >= settings_.min_eccentricity && !std::isnan(point.slope) &&
        !(point.area < kLeastOrientedArea)) {
      const Vector2 raw(1, std::clamp(point.slope, -1e9, 1e9));
      along = (ideal->ideal_from_raw * raw).normalized() * (1 - 1 / point.eccentricity);
    }
    Blob& blob = observer.blobs.emplace_back(
        Blob{ideal->position, along, static_cast<int>(i), false, -1,
             point.area > 0 ? std::sqrt(point.area) : 0, std::abs(point.cur_val - point.mean_val)});
    if (!points.shapes) continue;
    if (const auto shape = IdealShape::From(points.shapes[i], observer.camera)) {
      blob.shape = observer.shapes.size();
      observer.shapes.push_back(*shape);
      if (blob.size_px == 0) blob.size_px = shape->length_px / 2;
      largest_px = std::max(largest_px, blob.size_px);
    }
  }
  observer.tolerance_px = std::max(settings_.tolerance_px, kBodyTolerance * largest_px);
  observer.variance_px2 = std::max(observer.squared_residuals / observer.redundancy,
                                   std::pow(std::max(kLeastNoisePx, kBodyNoise * largest_px), 2));
  std::sort(observer.blobs.begin(), observer.blobs.end(), [](const Blob& a, const Blob& b) {
    return std::pair(a.pixel.x(), a.index) < std::pair(b.pixel.x(), b.index);
  });
}

void Tracker::Observe(Track& track, double step_s) {
  const int views = track.own_views + track.shared_views;
  const bool fixed = views >= views_to_fix();
  if (views) track.filter.Update(track.evidence);
  track.unseen_s = views ? 0 : track.unseen_s + step_s;
  track.unfixed_s = fixed ? 0 : track.unfixed_s + step_s;
  if (!track.reported) {
    track.support = fixed ? track.support + Support(views) : track.support - 1;
  } else if (track.own_views >= 2) {
    LearnNoise(track);
    SampleDiscrepancies(track);
  }
  Gauge(track, step_s);
  Orient(track, step_s);
}

// Notes how large the animal looks, and whether it has ever gone anywhere.
void Tracker::Gauge(Track& track, double step_s) {
  track.age_s += step_s;
  if (!track.own_views) return;
  int bodies = 0;
  track.px_per_m = track.size_px = 0;
  for (size_t camera = 0; camera < observers_.size(); ++camera) {
    const View& view = track.views[camera];
    if (view.blob < 0 || view.shared) continue;
    const Blob& blob = observers_[camera].blobs[view.blob];
    track.px_per_m += view.projection.PxPerM() / track.own_views;
    track.size_px += blob.size_px / track.own_views;
    bodies += blob.shape >= 0;
  }
  track.girth_m = bodies ? track.size_px / track.px_per_m : 0;
  const auto strayed = [&](double least_px, double sizes) {
    const double reach_px = std::max(least_px, sizes * track.size_px);
    return track.unfixed_s == 0 && !Near(track, track.began_m, reach_px / track.px_per_m);
  };
  track.moved |= strayed(kMovedPx, kMovedSizes);
  // No animal has yet been there to disturb its outline.
  track.stirred |= track.head.known() && !roll_.some_moved() && strayed(kStirredPx, kStirredSizes);
}

// No other track belongs this near. Whole bodies may lie side by side, but a blob without a shape
// may be any part of an animal.
double Tracker::ElbowRoomM(const Track& track) const {
  return track.girth_m > 0 ? std::min(settings_.body_length_m, 0.4 * track.girth_m)
                           : settings_.body_length_m;
}

// Starts or stops reporting a track.
void Tracker::Review(Track& track) {
  const bool known = track.obj_id >= 0;
  if (track.unfixed_s > settings_.max_unseen_s * (1 + 1e-9)) {
    track.reported = false;
    // A camera that followed the animal all along vouches for it. Otherwise it must prove itself.
    track.support = track.unseen_s > 0 ? kSupportToResume - kSupportToBegin : 0;
  } else if (track.unfixed_s == 0 &&
             track.support >= (known ? kSupportToResume : kSupportToBegin)) {
    if (!known) roll_.Enter(track, tracks_);
    track.reported = track.obj_id >= 0;
    census_.surplus += !track.reported && track.moved;
  }
}

// Each camera's noise is its squared residuals over its share of the redundancy (Foerstner, 1979).
// It takes in calibration error, so a poor camera loses its say.
void Tracker::LearnNoise(const Track& track) {
  const Belief belief = Belief::From(track.search_covariance, track.evidence);
  for (size_t camera = 0; camera < observers_.size(); ++camera) {
    const View& view = track.views[camera];
    if (view.blob < 0 || view.shared) continue;
    Observer& observer = observers_[camera];
    const Vector2 residual = observer.blobs[view.blob].pixel - view.projection.pixel -
                             view.projection.jacobian * belief.offset_m;
    const double redundancy = 2 - belief.covariance.cwiseProduct(view.evidence.information).sum();
    const double keep = 1 - redundancy / kNoiseMemory;
    observer.squared_residuals =
        keep * observer.squared_residuals +
        std::min(residual.squaredNorm(), kNoiseClip * observer.variance_px2);
    observer.redundancy = keep * observer.redundancy + redundancy;
    observer.side_votes = std::clamp(observer.side_votes + (view.projection.positive ? 1 : -1),
                                     -kMaxSideVotes, kMaxSideVotes);
  }
}

// A camera that is far off matches nothing, so its nearest spare blob stands in.
int Tracker::StandIn(const Track& track, size_t camera) const {
  const View& view = track.views[camera];
  const double reach_px = kDiscrepancyReach * settings_.tolerance_px;
  return view.blob >= 0 ? view.blob : observers_[camera].NearestUnused(view.expected_px, reach_px);
}

// The animals take turns, each for the length of one sample.
void Tracker::Sample(double step_s) {
  if (tracks_.empty()) return;
  const Track& track = tracks_[sampler_.turn() % tracks_.size()];
  if (!track.reported || !track.moved || track.own_views < views_to_fix()) return sampler_.Pass();
  sampler_.BeginFrame(observers_.size());
  for (size_t camera = 0; camera < observers_.size(); ++camera) {
    const View& view = track.views[camera];
    if (const int blob = view.possible && !view.shared ? StandIn(track, camera) : -1; blob >= 0) {
      sampler_.See(camera, observers_[camera].blobs[blob].pixel, track);
    }
  }
  sampler_.EndFrame(step_s, track, observers_);
}

void Tracker::SampleDiscrepancies(const Track& track) {
  const int witnesses = std::min<int>(views_to_fix(), observers_.size() - 1);
  for (size_t camera = 0; camera < observers_.size(); ++camera) {
    const View& view = track.views[camera];
    const Observer& observer = observers_[camera];
    if (!view.possible || view.shared || discrepancies_[camera].full() ||
        track.own_views - (view.blob >= 0) < witnesses) {
      continue;
    }
    if (const int blob = StandIn(track, camera); blob >= 0) {
      discrepancies_[camera].Add(observer.blobs[blob].pixel - view.expected_px,
                                 view.projection.jacobian * track.filter.velocity_m_per_s(),
                                 track.filter.velocity_m_per_s().norm());
    } else if (observer.camera.Covers(view.expected_px) && observer.HasUnused()) {
      discrepancies_[camera].AddStray();
    }
  }
}

void Tracker::Orient(Track& track, double step_s) {
  AxisFit fit(settings_.plane_z_m.has_value());
  sightings_.clear();
  for (size_t camera = 0; camera < observers_.size(); ++camera) {
    const View& view = track.views[camera];
    if (view.blob < 0 || view.shared) continue;
    const Observer& observer = observers_[camera];
    const Blob& blob = observer.blobs[view.blob];
    fit.Add(view.projection.jacobian, blob.along);
    if (blob.shape < 0) continue;
    const IdealShape& shape = observer.shapes[blob.shape];
    // The ends of a tiny animal's streak or blur are not its own.
    const bool smear = std::isfinite(shape.certainty) && shape.length_px < 2 * kLeastHeadedPx &&
                       settings_.body_length_m * view.projection.PxPerM() < kLeastHeadedPx;
    if (shape.ends[0].weight > 0 && !smear)
      sightings_.push_back({&observer.camera, &shape, observer.lead_s, view.wall});
  }
  const Gait gait{settings_.motion.speed_m_per_s, settings_.body_length_m};
  const std::optional<Course> course = track.course_finder.Update(track.filter, gait, step_s);
  track.head.Update(sightings_, track.filter, settings_.plane_z_m.has_value(), course, step_s);
  if (track.head.known()) {
    track.orientation.Face(fit.Axis(), track.head.forward());
  } else {
    track.orientation.Update(fit.Axis(), course, step_s);
  }
}

bool Tracker::Lost(const Track& track) const {
  if (!track.filter.position_m().allFinite()) return true;
  const Camera& any = observers_[0].camera;
  if (any.has_tank() && track.unseen_s == 0 && !any.water()->Holds(track.filter.position_m())) {
    return true;  // it has followed a mirror image
  }
  if (!track.reported && track.crowded_s > 0) return true;
  if (track.obj_id < 0) return track.support < 0 || track.unfixed_s > settings_.max_unseen_s;
  return track.unseen_s > kUnseenLife * settings_.max_unseen_s ||
         track.unfixed_s > kUnfixedLife * settings_.max_unseen_s ||
         track.crowded_s > kCrowdedLife * settings_.max_unseen_s;
}

// A take-off or an escape is too sudden for the filter, so the animal turns up as a new track. Once
// that has proved itself, it takes the old one's number and place.
void Tracker::HandOver(Track& heir) {
  if (heir.heir_to < 0) return;
  const auto lost = std::find_if(tracks_.begin(), tracks_.end(), [&](const Track& track) {
    return track.obj_id == heir.heir_to && track.Adrift();
  });
  if (lost == tracks_.end() ||
      (lost->size_px > kMovedPx && heir.size_px < kLeastHeirSize * lost->size_px)) {
    heir.heir_to = -1;
  } else if (heir.unfixed_s == 0 && heir.support >= kSupportToBegin) {
    heir.heir_to = -1;
    heir.reported = true;
    heir.orientation = lost->orientation;
    heir.moved |= lost->moved, heir.stirred |= lost->stirred;
    std::swap(heir.obj_id, lost->obj_id);
    lost->reported = false;
    lost->support = -1;
    std::swap(heir, *lost);
  }
}

// Two animals may cross, but of two tracks that stay in one place, or on one set of blobs, the
// younger is a twin.
void Tracker::MarkTwins(double step_s) {
  for (auto track = tracks_.begin(); track != tracks_.end(); ++track) {
    const double reach_m = ElbowRoomM(*track) * (track->reported ? 0.5 : 1);
    const bool dependent = track->shared_views > 0 && track->own_views < views_to_fix();
    const bool crowded = std::any_of(tracks_.begin(), tracks_.end(), [&](const Track& other) {
      const bool older = &other < &*track;
      if (!other.reported || (track->reported && !older)) return false;
      if (other.obj_id == track->heir_to) return false;
      return Near(other, track->filter.position_m(), reach_m) ||
             (dependent && ShareABlob(*track, other));
    });
    track->crowded_s = crowded ? track->crowded_s + step_s : 0;
  }
}

void Tracker::AddBirths() {
  bool outside = false;
  const std::vector<Birth> births = FindBirths(settings_, observers_, outside);
  census_.outside += outside && estimates_.empty();
  for (const Birth& birth : births) {
    if (tracks_.size() >= kMaxTracks) return;
    const bool taken = std::any_of(tracks_.begin(), tracks_.end(), [&](const Track& track) {
      return !track.Adrift() && Near(track, birth.position_m, ElbowRoomM(track));
    });
    if (taken) continue;
    Track& track = tracks_.emplace_back(
        Track{MotionFilter(settings_.motion, birth.position_m, birth.covariance),
              std::vector<View>(observers_.size())});
    track.support = Support(birth.views);
    track.began_m = birth.position_m;
    for (size_t camera = 0; camera < observers_.size(); ++camera) {
      track.found_there |= birth.blobs[camera] >= 0 && observers_[camera].images <= 2;
    }
    track.heir_to = NearestAdrift(birth.position_m);
  }
}

// The number of the nearest lost track whose animal could have darted there, or -1.
int64_t Tracker::NearestAdrift(const Vector3& position_m) const {
  int64_t nearest = -1;
  double least_m = INFINITY;
  for (const Track& track : tracks_) {
    if (!track.Adrift()) continue;
    const double dart_m = kDartSpeeds * settings_.motion.speed_m_per_s *
                          std::min(track.unfixed_s, settings_.max_unseen_s);
    const double distance_m = (track.filter.position_m() - position_m).norm();
    if (distance_m < std::min(settings_.body_length_m + dart_m, least_m)) {
      least_m = distance_m, nearest = track.obj_id;
    }
  }
  return nearest;
}

void Tracker::Report(const Track& track) {
  Estimate& estimate = estimates_.emplace_back();
  estimate.obj_id = track.obj_id;
  estimate.views = track.own_views + track.shared_views;
  Eigen::Map<Vector3>(estimate.position_m) = track.filter.position_m();
  Eigen::Map<Vector3>(estimate.velocity_m_per_s) = track.filter.velocity_m_per_s();
  const Matrix3 p = track.filter.PositionCovariance();
  Eigen::Map<Eigen::Matrix<double, 9, 1>>(estimate.covariance) << p(0, 0), p(0, 1), p(0, 2),
      p(1, 1), p(1, 2), p(2, 2), track.filter.VelocityCovariance().diagonal();
  track.orientation.WriteTo(estimate);
  Head& head =
      heads_.emplace_back(Head{track.obj_id, {}, {}, {}, 0, kFromTravel, roll_.Doubts(track)});
  if (track.head.known()) {
    track.head.WriteTo(head, track.filter);
  } else {
    std::copy_n(estimate.position_m, 3, head.position_m);
    std::copy_n(estimate.velocity_m_per_s, 3, head.velocity_m_per_s);
    std::copy_n(estimate.orientation_xyzw, 4, head.orientation_xyzw);
  }
  roll_.Note(track);
  ++census_.reported;
  census_.headless += !track.head.known() && !head.doubtful && track.size_px > kMovedPx;
  census_.inert += head.doubtful && Roll::Inert(track);
  const Vector3 correction_m = track.filter.position_m() - track.predicted_m;
  for (size_t camera = 0; camera < observers_.size(); ++camera) {
    const View& view = track.views[camera];
    if (view.blob < 0) continue;
    const Blob& blob = observers_[camera].blobs[view.blob];
    const Vector2 residual =
        blob.pixel - view.projection.pixel - view.projection.jacobian * correction_m;
    associations_.push_back(
        {track.obj_id, static_cast<int64_t>(camera), blob.index, residual.norm()});
  }
}

}  // namespace flydra
