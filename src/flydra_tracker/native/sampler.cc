#include "sampler.h"

namespace flydra {
namespace {

constexpr double kSampleS = 0.1 - 1e-9;
constexpr size_t kMostRows = 1000;  // while nobody takes them

}  // namespace

void Sampler::See(size_t camera, const Vector2& ideal_px, const Track& track) {
  const Projection& predicted = track.views[camera].projection;
  const Vector3 correction_m = track.filter.position_m() - track.predicted_m;
  latest_px_[camera] = ideal_px - predicted.pixel - predicted.jacobian * correction_m;
}

void Sampler::EndFrame(double step_s, const Track& track, const std::vector<Observer>& observers) {
  // Every camera's mean must be over the same frames, so that the track's own error cancels.
  bool alike = frames_ && track.obj_id == obj_id_;
  for (size_t camera = 0; alike && camera < observers.size(); ++camera) {
    alike = latest_px_[camera].hasNaN() == sums_px_[camera].hasNaN();
  }
  if (!alike) frames_ = 0, sums_px_.assign(observers.size(), Vector2::Zero());
  for (size_t camera = 0; camera < observers.size(); ++camera) {
    sums_px_[camera] += latest_px_[camera];
  }
  obj_id_ = track.obj_id, ++frames_, span_s_ += step_s;
  if (span_s_ < kSampleS) return;
  if (rows_.size() < kMostRows * Width(observers.size())) {
    const Vector3 at_m = track.filter.position_m(), velocity = track.filter.velocity_m_per_s();
    rows_.insert(rows_.end(), {at_m.x(), at_m.y(), at_m.z(), velocity.x(), velocity.y(),
                               velocity.z(), track.size_px});
    for (size_t camera = 0; camera < observers.size(); ++camera) {
      const Camera& own = observers[camera].camera;
      const Vector2 ideal_px = own.Project(at_m, track.views[camera].wall).pixel;
      const Vector2 raw_px = own.Distort(ideal_px + sums_px_[camera] / frames_).first;
      rows_.insert(rows_.end(), {raw_px.x(), raw_px.y()});
    }
  }
  Pass();
}

}  // namespace flydra
