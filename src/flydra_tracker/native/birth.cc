#include "birth.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace flydra {
namespace {

// Per frame. In a flood of false blobs the search stops early and the loop keeps its pace.
constexpr int kMaxPairs = 100'000, kMaxProjections = 30'000;
constexpr double kLeastSine2 = 1e-3;  // sight lines under 2 degrees apart give no depth
constexpr double kShadowShare = 0.45;

struct Sight {
  int blob;
  Line in_air, in_water;
  double m_per_px_per_m;  // roughly, the angle of a pixel
};

class BirthSearch {
 public:
  BirthSearch(const TrackerSettings& settings, std::vector<Observer>& observers)
      : settings_(settings),
        observers_(observers),
        sights_(observers.size()),
        tank_(observers[0].camera.has_tank() ? &*observers[0].camera.water() : nullptr),
        walls_(tank_ ? observers.size() : 0) {
    for (size_t camera = 0; camera < observers.size(); ++camera) {
      const Camera& model = observers[camera].camera;
      if (tank_) walls_[camera].resize(observers[camera].blobs.size());
      for (size_t i = 0; i < observers[camera].blobs.size(); ++i) {
        const Blob& blob = observers[camera].blobs[i];
        if (blob.used) continue;
        const Line line = model.LineInAir(blob.pixel);
        const Line beside = model.LineInAir(blob.pixel + Vector2(1, 1));
        const auto entry = model.water() ? model.water()->Enter(line) : std::nullopt;
        if (tank_) walls_[camera][i] = entry ? entry->first : kNoWall;
        sights_[camera].push_back({static_cast<int>(i), line, entry ? entry->second : line,
                                   (beside.direction - line.direction).norm()});
      }
    }
  }

  std::vector<Birth> Run() {
    for (size_t a = 0; a < sights_.size(); ++a) {
      for (const Sight& first : sights_[a]) {
        if (settings_.plane_z_m) {
          SeedOnPlane(a, first);
        } else {
          SeedFromPairs(a, first);
        }
      }
    }
    std::stable_sort(doubtful_.begin(), doubtful_.end(), [](const Birth& a, const Birth& b) {
      if (a.dry != b.dry) return b.dry;
      return a.views != b.views ? a.views > b.views : a.error_px2 < b.error_px2;
    });
    for (Birth& birth : doubtful_) Accept(birth);
    return std::move(births_);
  }

  bool outside() const { return outside_; }

 private:
  bool Used(int camera, int blob) const { return observers_[camera].blobs[blob].used; }
  bool Exhausted() const { return pairs_ > kMaxPairs || projections_ > kMaxProjections; }
  double TolerancePx(int camera) const {
    const Observer& observer = observers_[camera];
    return std::max(observer.tolerance_px, 3 * std::sqrt(observer.variance_px2));
  }

  void SeedOnPlane(int camera, const Sight& sight) {
    if (Used(camera, sight.blob) || Exhausted()) return;
    const std::optional<Water>& water = observers_[camera].camera.water();
    Vector3 position_m = sight.in_water.AtHeight(*settings_.plane_z_m);
    if (water && !tank_ && !water->Holds(position_m)) {
      position_m = sight.in_air.AtHeight(*settings_.plane_z_m);
    }
    position_m.z() = *settings_.plane_z_m;
    Grow(position_m, {{camera, sight.blob}});
  }

  void SeedFromPairs(int a, const Sight& first) {
    const std::optional<Water>& water = observers_[a].camera.water();
    for (size_t b = a + 1; b < sights_.size(); ++b) {
      for (const Sight& second : sights_[b]) {
        if (Used(a, first.blob) || Exhausted()) return;
        if (Used(b, second.blob)) continue;
        ++pairs_;
        std::optional<Vector3> meeting = Meet(first.in_water, second.in_water);
        if (water && !tank_ && !(meeting && water->Holds(*meeting))) {
          meeting = Meet(first.in_air, second.in_air);
        }
        if (!meeting) continue;
        const double slack_m =
            TolerancePx(a) * first.m_per_px_per_m * (*meeting - first.in_air.origin_m).norm() +
            TolerancePx(b) * second.m_per_px_per_m * (*meeting - second.in_air.origin_m).norm();
        if (gap_m2_ < slack_m * slack_m) Grow(*meeting, {{a, first.blob}, {b, second.blob}});
      }
    }
  }

  // Midway between two lines where they are closest. Leaves their squared distance in gap_m2_.
  std::optional<Vector3> Meet(const Line& a, const Line& b) {
    const double cosine = a.direction.dot(b.direction), sine2 = 1 - cosine * cosine;
    if (!(sine2 > kLeastSine2)) return std::nullopt;
    const Vector3 between = b.origin_m - a.origin_m;
    const double along_a = between.dot(a.direction), along_b = between.dot(b.direction);
    const Vector3 on_a = a.origin_m + a.direction * ((along_a - cosine * along_b) / sine2);
    const Vector3 on_b = b.origin_m + b.direction * ((cosine * along_a - along_b) / sine2);
    gap_m2_ = (on_a - on_b).squaredNorm();
    return (on_a + on_b) / 2;
  }

  // Looks for the seed in the other cameras.
  void Grow(const Vector3& position_m, std::initializer_list<std::pair<int, int>> seed) {
    if (tank_ && !tank_->Holds(position_m)) {
      outside_ = true;
      return;
    }
    Birth birth{position_m, Matrix3::Zero(), std::vector<int>(observers_.size(), -1), 0, 0};
    for (const auto& [camera, blob] : seed) birth.blobs[camera] = blob;
    int watching = 0;
    for (size_t camera = 0; camera < observers_.size(); ++camera) {
      const Observer& observer = observers_[camera];
      if (!observer.reported) continue;
      int& blob = birth.blobs[camera];
      bool watches = false;
      const auto look = [&](int wall) {
        ++projections_;
        const Projection projection = observer.camera.Project(position_m, wall);
        if (!observer.MaySee(projection)) return;
        if (blob < 0) blob = observer.NearestUnused(projection.pixel, 2 * TolerancePx(camera));
        watches |= blob >= 0 || observer.camera.Covers(projection.pixel);
      };
      if (tank_) {
        observer.camera.FindPaths(position_m, 0, false, paths_);
        for (const Path& path : paths_) look(path.wall);
      } else {
        look(observer.camera.only_wall());
      }
      watching += watches;
    }
    // With many cameras, two sight lines that meet by chance are common; animals that most of
    // them overlook are not.
    if (!Refine(birth) || 4 * birth.views < watching) return;
    if (tank_ && IsShadow(birth)) return;
    birth.dry = tank_ && tank_->OutsideM(birth.position_m) > 0;
    if (!birth.dry && birth.views >= 4 && 4 * birth.views >= 3 * watching) {
      Accept(birth);  // at once, which takes its blobs out of the search
    } else {
      doubtful_.push_back(std::move(birth));
    }
  }

  // It lies on a wall or the floor, and is faint beside the strongest blob in most cameras.
  bool IsShadow(const Birth& birth) const {
    if (tank_->OutsideM(birth.position_m) < -settings_.body_length_m) return false;
    int faint = 0;
    for (size_t camera = 0; camera < observers_.size(); ++camera) {
      const std::vector<Blob>& blobs = observers_[camera].blobs;
      const int own = birth.blobs[camera];
      faint += own >= 0 && std::any_of(blobs.begin(), blobs.end(), [&](const Blob& other) {
                 return blobs[own].contrast < kShadowShare * other.contrast;
               });
    }
    return 2 * faint > birth.views;
  }

  // Gauss-Newton on the pixels, dropping the worst blob until all agree.
  bool Refine(Birth& birth) {
    const Matrix3 vague = settings_.motion.FreeAxes().asDiagonal();
    for (bool moved = false;;) {
      birth.views =
          std::count_if(birth.blobs.begin(), birth.blobs.end(), [](int blob) { return blob >= 0; });
      if (birth.views < settings_.min_cameras) return false;
      Evidence evidence;
      int worst = -1;
      double worst_excess = 1;
      birth.error_px2 = 0;
      for (size_t camera = 0; camera < observers_.size(); ++camera) {
        if (birth.blobs[camera] < 0) continue;
        const Observer& observer = observers_[camera];
        ++projections_;
        const int wall = tank_ ? walls_[camera][birth.blobs[camera]] : observer.camera.only_wall();
        const Projection projection = observer.camera.Project(birth.position_m, wall);
        if (!observer.MaySee(projection)) return false;
        const Vector2 residual = observer.blobs[birth.blobs[camera]].pixel - projection.pixel;
        evidence += Evidence::FromPixel(projection.jacobian, residual,
                                        Matrix2::Identity() / observer.variance_px2);
        birth.error_px2 += residual.squaredNorm() / birth.views;
        const double excess = residual.norm() / TolerancePx(camera);
        if (excess > worst_excess) worst_excess = excess, worst = camera;
      }
      if (moved && worst >= 0) {
        birth.blobs[worst] = -1;
        moved = false;
        continue;
      }
      const Belief belief = Belief::From(vague, evidence);
      birth.position_m += belief.offset_m;
      birth.covariance = (belief.covariance + belief.covariance.transpose()) / 2;
      if (moved) return birth.position_m.allFinite();
      moved = true;
    }
  }

  void Accept(Birth& birth) {
    for (size_t camera = 0; camera < observers_.size(); ++camera) {
      if (birth.blobs[camera] >= 0 && Used(camera, birth.blobs[camera])) return;
    }
    for (size_t camera = 0; camera < observers_.size(); ++camera) {
      if (birth.blobs[camera] >= 0) observers_[camera].blobs[birth.blobs[camera]].used = true;
    }
    if (tank_) UseEchoes(birth);
    births_.push_back(std::move(birth));
  }

  void UseEchoes(const Birth& birth) {
    for (size_t camera = 0; camera < observers_.size(); ++camera) {
      Observer& observer = observers_[camera];
      const int own = birth.blobs[camera] < 0 ? kNoWall : walls_[camera][birth.blobs[camera]];
      observer.camera.FindPaths(birth.position_m, settings_.body_length_m / 2, true, paths_);
      for (const Path& path : paths_) {
        if (!path.reflections && path.wall == own) continue;
        const Vector2 pixel = observer.camera.Project(birth.position_m, path).pixel;
        const int blob = observer.NearestUnused(pixel, TolerancePx(camera));
        if (blob >= 0) observer.blobs[blob].used = true;
      }
    }
  }

  const TrackerSettings& settings_;
  std::vector<Observer>& observers_;
  std::vector<std::vector<Sight>> sights_;
  const Water* tank_;
  std::vector<std::vector<int>> walls_;  // in a tank, that through which each spare blob is seen
  std::vector<Path> paths_;
  bool outside_ = false;
  std::vector<Birth> births_, doubtful_;
  int pairs_ = 0, projections_ = 0;
  double gap_m2_ = 0;
};

}  // namespace

std::vector<Birth> FindBirths(const TrackerSettings& settings, std::vector<Observer>& observers,
                              bool& outside) {
  const int cameras_with_spares =
      std::count_if(observers.begin(), observers.end(), std::mem_fn(&Observer::HasUnused));
  if (cameras_with_spares < settings.min_cameras) return {};
  BirthSearch search(settings, observers);
  std::vector<Birth> births = search.Run();
  outside = search.outside();
  return births;
}

}  // namespace flydra
