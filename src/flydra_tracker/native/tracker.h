// Blobs from several cameras in, animals in 3D out. Causal and deterministic.
#pragma once

#include <cstddef>
#include <utility>

#include "association.h"
#include "discrepancy.h"
#include "records.h"
#include "roll.h"
#include "sampler.h"
#include "scene.h"

namespace flydra {

/// One camera's points. `reported` is false when its image is missing, which is not an empty one.
struct PointSpan {
  const Point* data = nullptr;
  size_t size = 0;
  bool reported = false;
  double lead_s = 0;              // by which its exposure follows the frame's time
  const Shape* shapes = nullptr;  // one for each point, if there are any
};

/// The results of many frames, one after another.
struct TrackBlock {
  std::vector<Estimate> estimates;
  std::vector<Association> associations;
  std::vector<Head> heads;
  std::vector<int64_t> counts;  // of both, for each frame
};

/// Counts of tracks, summed over frames.
struct Census {
  int64_t frames = 0, reported = 0;
  int64_t headless = 0;  // reported, and large enough, with no head seen
  int64_t inert = 0;     // reported, and still where they began long ago
  int64_t surplus = 0;   // moving like animals, but beyond the count of animals
  int64_t outside = 0;   // frames with nothing reported, but something seen outside the tank
};

class Tracker {
 public:
  Tracker(const TrackerSettings& settings, const std::vector<Camera>& cameras,
          int64_t first_obj_id = 1);

  /// `points` has one entry for each camera. Leads count only for free-running cameras, and only up
  /// to a period, since a longer one is a bad stamp.
  void Update(double step_s, double period_s, const std::vector<PointSpan>& points);
  /// `counts` and `leads_s` have a row for each step and a column for each camera. The counts
  /// divide up the points; a negative one is a missing image.
  TrackBlock UpdateMany(const std::vector<double>& steps_s, double period_s, const int64_t* counts,
                        const double* leads_s, PointSpan points);
  /// Ends every track.
  void Clear() { tracks_.clear(), roll_.Clear(); }

  /// Takes on another's tracks, but keeps what it has counted for its own checks.
  void Become(Tracker&& other) {
    other.census_ = census_, other.discrepancies_ = std::move(discrepancies_);
    other.sampler_ = std::move(sampler_);
    for (size_t camera = 0; camera < observers_.size(); ++camera) {
      other.observers_[camera].camera = std::move(observers_[camera].camera);
    }
    *this = std::move(other);
  }
  /// The same cameras under another calibration. The tracks go on.
  void Recalibrate(const std::vector<Camera>& cameras) {
    for (size_t camera = 0; camera < observers_.size(); ++camera) {
      observers_[camera].camera = cameras.at(camera);
    }
    sampler_ = {};
  }

  int64_t next_obj_id() const { return roll_.next_obj_id(); }
  const std::vector<Estimate>& estimates() const { return estimates_; }
  const std::vector<Association>& associations() const { return associations_; }
  const std::vector<Head>& heads() const { return heads_; }
  /// Covers the frames since the last call.
  Census TakeCensus() { return std::exchange(census_, {}); }
  /// Covers the frames since the last call.
  DiscrepancySummary TakeDiscrepancies(int camera, double moving_px_per_s) {
    return discrepancies_.at(camera).Take(moving_px_per_s);
  }
  std::vector<double> TakeSamples() { return sampler_.Take(); }
  double NoisePx(int camera) const { return std::sqrt(observers_.at(camera).variance_px2); }
  double TolerancePx(int camera) const { return observers_.at(camera).tolerance_px; }
  size_t camera_count() const { return observers_.size(); }

 private:
  void Load(Observer& observer, const PointSpan& points, double period_s) const;
  void Observe(Track& track, double step_s);
  void LearnNoise(const Track& track);
  void SampleDiscrepancies(const Track& track);
  int StandIn(const Track& track, size_t camera) const;
  void Sample(double step_s);
  void Gauge(Track& track, double step_s);
  void Orient(Track& track, double step_s);
  double ElbowRoomM(const Track& track) const;
  bool Lost(const Track& track) const;
  void Review(Track& track);
  void HandOver(Track& heir);
  void MarkTwins(double step_s);
  void AddBirths();
  int64_t NearestAdrift(const Vector3& position_m) const;
  void Report(const Track& track);
  int views_to_fix() const { return settings_.plane_z_m ? 1 : 2; }

  TrackerSettings settings_;
  MotionStep step_;
  Associator associator_;
  std::vector<Observer> observers_;
  std::vector<Track> tracks_;  // oldest first
  Roll roll_;
  Census census_;
  std::vector<Sighting> sightings_;
  std::vector<Head> heads_;
  std::vector<Estimate> estimates_;
  std::vector<Association> associations_;
  std::vector<Discrepancies> discrepancies_;
  Sampler sampler_;
};

}  // namespace flydra
