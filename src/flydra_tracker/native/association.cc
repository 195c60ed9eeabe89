// Each camera is matched optimally on its own, first against the predictions alone. Then each is
// matched again against what the other cameras say, which is much sharper than a prediction and
// repairs the first round's mistakes in a crowd. In a tank, each track's echoes bid for blobs too.
#include "association.h"

#include <algorithm>
#include <cmath>

namespace flydra {
namespace {

constexpr int kMaxRounds = 4;
constexpr double kLinearPx = 4;
constexpr double kGateSigmas2 = 16;
constexpr double kOutlierSigmas2 = 9;
constexpr double kUnreportedHandicap = 0.3;
constexpr double kEchoHandicap = 0.6;  // an animal hides an image, and no image an animal
constexpr double kMissCost = 2.3;      // -log of the chance that a camera misses an animal
constexpr double kBlurPx = 6;  // blobs may run together at this distance however small they are

double Sigmas2(const Vector2& residual, const Matrix2& covariance) {
  return residual.dot(covariance.inverse() * residual);
}

// Minus the log density, up to a constant, of Student's t with 4 degrees of freedom: real centroids
// have heavy tails.
double Surprise(double sigmas2, double usual_sigmas2 = 0) {
  return 3 * std::log((4 + sigmas2) / (4 + usual_sigmas2));
}

double Cost(const Vector2& residual, const Matrix2& covariance) {
  return Surprise(Sigmas2(residual, covariance)) + std::log(covariance.determinant()) / 2;
}

Matrix2 WithNoise(const Matrix2& covariance, const Observer& observer) {
  return covariance + observer.variance_px2 * Matrix2::Identity();
}

void Expect(const Track& track, View& view, bool informed) {
  const Matrix23& jacobian = view.projection.jacobian;
  Matrix23 spread = jacobian * track.search_covariance;
  view.expected_px = view.projection.pixel;
  if (informed) {  // Belief::From, projected
    Evidence others = track.evidence;
    others -= view.evidence;
    spread *= others.Growth(track.search_covariance).inverse();
    view.expected_px += spread * others.pull;
  }
  view.expected_covariance = spread * jacobian.transpose();
}

void SetEvidence(Track& track, View& view, const Evidence& evidence) {
  track.evidence -= view.evidence;
  track.evidence += view.evidence = evidence;
}

// About the track's point of linearisation, at the moment of this camera's exposure.
template <class Way>
Projection Linearise(const Observer& observer, const Track& track, const Way& way) {
  Projection projection = observer.camera.Project(
      track.predicted_m + track.linearised_at_m + observer.lead_s * track.filter.velocity_m_per_s(),
      way);
  projection.pixel -= projection.jacobian * track.linearised_at_m;
  return projection;
}

// Far from the prediction, as at a low frame rate, a projection is no longer nearly linear.
bool Relinearise(const std::vector<Observer>& observers, Track& track) {
  const auto seen = std::find_if(track.views.begin(), track.views.end(),
                                 [](const View& view) { return view.blob >= 0; });
  if (seen == track.views.end()) return false;
  const Vector3 offset_m = Belief::From(track.search_covariance, track.evidence).offset_m;
  if ((offset_m - track.linearised_at_m).norm() * seen->projection.PxPerM() < kLinearPx)
    return false;
  track.linearised_at_m = offset_m;
  for (size_t camera = 0; camera < observers.size(); ++camera) {
    View& view = track.views[camera];
    if (view.possible) view.projection = Linearise(observers[camera], track, view.wall);
  }
  return true;
}

}  // namespace

void Associator::Associate(std::vector<Observer>& observers, std::vector<Track>& tracks) {
  echoes_.resize(observers.size());
  for (std::vector<Echo>& echoes : echoes_) echoes.clear();
  for (Track& track : tracks) {
    track.predicted_m = track.filter.position_m();
    track.search_covariance = track.filter.WidestCovariance();
    track.evidence = {};
    track.linearised_at_m.setZero();
    for (size_t camera = 0; camera < observers.size(); ++camera) {
      View& view = track.views[camera] = {};
      if (observers[camera].blobs.empty()) continue;
      view.wall = observers[camera].camera.only_wall();
      if (observers[camera].camera.has_tank()) {
        ChooseWall(observers[camera], camera, tracks, &track - tracks.data());
      }
      view.projection = Linearise(observers[camera], track, view.wall);
      view.possible = observers[camera].MaySee(view.projection);
    }
  }
  bool changed = !tracks.empty();
  for (int round = 0; round < kMaxRounds && changed; ++round) {
    changed = false;
    for (size_t camera = 0; camera < observers.size(); ++camera) {
      if (!observers[camera].blobs.empty()) {
        changed |= Match(observers[camera], camera, tracks, round > 0);
      }
    }
    for (Track& track : tracks) changed |= Relinearise(observers, track);
  }
  for (Track& track : tracks) {
    track.own_views = track.shared_views = 0;
    for (const View& view : track.views) {
      if (view.blob >= 0) ++(view.shared ? track.shared_views : track.own_views);
    }
  }
}

// Of two walls that show an animal, the one whose edges cut it least, unless only the other has a
// blob for it. Every other path is an echo.
void Associator::ChooseWall(const Observer& observer, int camera, std::vector<Track>& tracks,
                            int row) {
  Track& track = tracks[row];
  observer.camera.water()->FindPaths(observer.camera.centre_m(), track.predicted_m,
                                     settings_.body_length_m / 2, true, paths_);
  if (paths_.size() > 1 && !paths_[1].reflections) {
    const auto found = std::find_if(paths_.begin(), paths_.end(), [&](const Path& path) {
      return !path.reflections && observer.NearestUnused(Linearise(observer, track, path).pixel,
                                                         observer.tolerance_px) >= 0;
    });
    if (found != paths_.end()) std::swap(*found, paths_[0]);
  }
  track.views[camera].wall = paths_[0].wall;
  for (auto path = paths_.begin() + 1; path != paths_.end(); ++path) {
    const Projection projection = Linearise(observer, track, *path);
    if (observer.MaySee(projection)) echoes_[camera].push_back({row, *path, projection});
  }
}

// An image with no blob of its own may be in its animal's. That blob then says little about how
// far the animal is from the mirror, and nothing about its shape.
void Associator::AllowForImages(const Observer& observer, int camera,
                                std::vector<Track>& tracks) const {
  const std::vector<Echo>& echoes = echoes_[camera];
  for (auto echo = echoes.begin(); echo != echoes.end();) {
    const int row = echo->track;
    View& view = tracks[row].views[camera];
    Matrix2 spread = Matrix2::Zero();
    for (; echo != echoes.end() && echo->track == row; ++echo) {
      if (echo->blob >= 0) continue;
      const Vector2 pull =
          PullOfImage(echo->projection.pixel - view.projection.pixel, echo->path.strength,
                      settings_.body_length_m * view.projection.PxPerM());
      spread += pull * pull.transpose();
    }
    if (view.blob < 0 || spread.isZero()) continue;
    view.shared = true;
    SetEvidence(tracks[row], view,
                Evidence::FromPixel(view.projection.jacobian,
                                    observer.blobs[view.blob].pixel - view.projection.pixel,
                                    (spread + Matrix2::Identity() / view.weight).inverse()));
  }
}

// True if another round is needed: a blob changed hands or looks like an outlier.
bool Associator::Match(Observer& observer, int camera, std::vector<Track>& tracks, bool informed) {
  std::vector<Echo>& echoes = echoes_[camera];
  assignment_.Reset(tracks.size() + echoes.size());
  for (size_t row = 0; row < tracks.size(); ++row) {
    View& view = tracks[row].views[camera];
    if (!view.possible) continue;
    Expect(tracks[row], view, informed);
    OfferBlobs(observer, view, row, tracks[row].reported ? 1 : kUnreportedHandicap);
  }
  for (size_t i = 0; i < echoes.size(); ++i) {
    const Track& track = tracks[echoes[i].track];
    View view;
    view.projection = echoes[i].projection, view.evidence = track.views[camera].evidence;
    Expect(track, view, informed);
    OfferBlobs(observer, view, tracks.size() + i,
               kEchoHandicap * (track.reported ? 1 : kUnreportedHandicap));
  }
  const std::vector<int>& matches = assignment_.Solve(observer.blobs.size());
  for (Blob& blob : observer.blobs) blob.used = false;
  bool changed = false;
  for (size_t row = 0; row < tracks.size(); ++row) {
    View& view = tracks[row].views[camera];
    if (!view.possible) continue;
    changed |= !view.shared && view.blob != matches[row];
    view.blob = matches[row];
    view.shared = false;
    Evidence evidence;
    if (view.blob >= 0) {
      Blob& blob = observer.blobs[view.blob];
      blob.used = true;
      const double sigmas2 =
          Sigmas2(blob.pixel - view.expected_px, WithNoise(view.expected_covariance, observer));
      view.weight = kOutlierSigmas2 / std::max(sigmas2, kOutlierSigmas2) / observer.variance_px2;
      changed |= sigmas2 > kOutlierSigmas2;
      evidence = Evidence::FromPixel(view.projection.jacobian, blob.pixel - view.projection.pixel,
                                     view.weight * Matrix2::Identity());
    }
    SetEvidence(tracks[row], view, evidence);
  }
  for (size_t i = 0; i < echoes.size(); ++i) {
    echoes[i].blob = matches[tracks.size() + i];
    if (echoes[i].blob >= 0) observer.blobs[echoes[i].blob].used = true;
  }
  AllowForImages(observer, camera, tracks);
  for (Track& track : tracks) {
    const View& view = track.views[camera];
    if (view.possible && view.blob < 0 && track.reported) {
      ShareBlob(observer, camera, track, tracks);
    }
  }
  return changed;
}

void Associator::OfferBlobs(const Observer& observer, const View& view, int row, double handicap) {
  const Matrix2 covariance = WithNoise(view.expected_covariance, observer);
  const Matrix2 weight = covariance.inverse();
  const double gate = kGateSigmas2 + 2 * std::pow(observer.tolerance_px, 2) / covariance.trace();
  const double reach_px = std::sqrt(gate * covariance(0, 0));
  const std::vector<Blob>& blobs = observer.blobs;
  for (size_t i = observer.FirstFrom(view.expected_px.x() - reach_px);
       i < blobs.size() && blobs[i].pixel.x() <= view.expected_px.x() + reach_px; ++i) {
    const Vector2 residual = blobs[i].pixel - view.expected_px;
    const double sigmas2 = residual.dot(weight * residual);
    if (sigmas2 < gate) assignment_.Offer(row, i, handicap * Surprise(gate, sigmas2));
  }
}

// A track without a blob may have run together with a neighbour. The blob then lies midway between
// them, and giving it to either would drag that one off its animal.
void Associator::ShareBlob(Observer& observer, int camera, Track& track,
                           std::vector<Track>& tracks) const {
  View& view = track.views[camera];
  const double touching_px = kBlurPx + settings_.body_length_m * view.projection.PxPerM();
  Track* partner = nullptr;
  int shared_blob = -1;
  double best_gain = 0;
  for (Track& other : tracks) {
    const View& theirs = other.views[camera];
    if (&other == &track || !theirs.possible || theirs.shared || !other.reported) continue;
    if ((theirs.expected_px - view.expected_px).squaredNorm() > touching_px * touching_px) continue;
    const Vector2 midway = (view.expected_px + theirs.expected_px) / 2;
    const int blob = theirs.blob >= 0 ? theirs.blob : observer.NearestUnused(midway, touching_px);
    if (blob < 0) continue;
    const Vector2& pixel = observer.blobs[blob].pixel;
    const Matrix2 together =
        WithNoise((view.expected_covariance + theirs.expected_covariance) / 4, observer);
    if (Sigmas2(pixel - midway, together) > kGateSigmas2) continue;
    const double gain =
        Cost(pixel - theirs.expected_px, WithNoise(theirs.expected_covariance, observer)) +
        kMissCost - Cost(pixel - midway, together);
    if (gain > best_gain) best_gain = gain, partner = &other, shared_blob = blob;
  }
  if (!partner) return;
  Blob& blob = observer.blobs[shared_blob];
  blob.used = true;
  const auto share = [&](Track& one, const Track& other) {
    View& mine = one.views[camera];
    const View& theirs = other.views[camera];
    const Vector2 mirrored = 2 * blob.pixel - theirs.expected_px;
    // Doubled, because the partner's error is the same one in every camera that shares.
    const Matrix2 covariance =
        4 * observer.variance_px2 * Matrix2::Identity() + 2 * theirs.expected_covariance;
    mine.blob = shared_blob;
    mine.shared = true;
    SetEvidence(one, mine,
                Evidence::FromPixel(mine.projection.jacobian, mirrored - mine.projection.pixel,
                                    covariance.inverse()));
  };
  share(track, *partner);
  share(*partner, track);
}

}  // namespace flydra
