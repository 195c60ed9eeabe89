#include "bundler.h"

#include <algorithm>

namespace flydra {
namespace {

constexpr int kMissesToLeave = 3;
constexpr size_t kRememberedFrames = 256, kLagsToLearn = 16, kMaxOpenFrames = 4096;
constexpr int kLagsBetweenReadings = 16;
constexpr double kLateShare = 0.02;  // of a camera's images, that a frame may close without
constexpr double kGraceS = 0.0005;

}  // namespace

Bundler::Bundler(int cameras, const BundlerSettings& settings)
    : settings_(settings), cameras_(cameras) {
  for (Member& camera : cameras_) camera.attendance.wait_s = settings.max_wait_s;
}

bool Bundler::File(const ShotPtr& shot, double now) {
  Member& camera = cameras_[shot->camera];
  Withdraw(*shot);
  camera.heard_at = now;
  camera.last_frame = shot->frame;
  if (!closed_.empty() && shot->frame <= closed_.back().first) {
    ++camera.attendance.late;
    const auto past = std::find_if(closed_.rbegin(), closed_.rend(),
                                   [&](const auto& each) { return each.first <= shot->frame; });
    // It counts as there whenever the longest wait would have done.
    if (past != closed_.rend() && now - past->second <= settings_.max_wait_s) {
      NoteLag(camera, now - past->second);
      Welcome(camera, shot->frame);
    }
    return false;
  }
  Open& own = open_.try_emplace(shot->frame, Open{now, INFINITY, {}}).first->second;
  own.shots.resize(cameras_.size());
  own.shots[shot->camera] = shot;
  const double lag_s = std::max(now - own.quorum_at, 0.0);
  if (lag_s <= settings_.max_wait_s) NoteLag(camera, lag_s);
  Welcome(camera, shot->frame);
  const double quorum = Quorum();
  for (auto& [frame, open] : open_) {
    if (frame > quorum) break;
    open.quorum_at = std::min(open.quorum_at, now);
  }
  return true;
}

// One camera that runs ahead must not start the wait, or all the others would be late.
double Bundler::Quorum() const {
  std::vector<double> reached;
  for (const Member& camera : cameras_) {
    if (camera.attendance.present) reached.push_back(camera.last_frame);
  }
  const auto middle = reached.begin() + (reached.size() - 1) / 2 + (reached.size() == 2);
  std::nth_element(reached.begin(), middle, reached.end());
  return *middle;
}

void Bundler::NoteLag(Member& camera, double lag_s) {
  camera.lags_s.push_back(lag_s);
  if (camera.lags_s.size() > kRememberedFrames) camera.lags_s.pop_front();
  const bool due = ++camera.lags_unread >= kLagsBetweenReadings || lag_s > camera.attendance.wait_s;
  if (settings_.patient || !due || camera.lags_s.size() < kLagsToLearn) return;
  camera.lags_unread = 0;
  std::vector<float> lags_s(camera.lags_s.begin(), camera.lags_s.end());
  const auto usual = lags_s.begin() + lags_s.size() / 2;
  const auto slow = lags_s.end() - 1 - static_cast<int>(kLateShare * lags_s.size());
  std::nth_element(lags_s.begin(), slow, lags_s.end());
  std::nth_element(lags_s.begin(), usual, slow);
  camera.attendance.wait_s = std::min(*slow + (*slow - *usual) / 2 + kGraceS, settings_.max_wait_s);
}

void Bundler::Welcome(Member& camera, int64_t frame) {
  camera.misses = 0;
  if (!camera.attendance.present) camera.attendance.changed_at_frame = frame;
  camera.attendance.present = true;
}

double Bundler::deadline() const {
  if (open_.empty()) return INFINITY;
  const auto& [frame, open] = *open_.begin();
  double latest = -INFINITY;
  if (open.flushed || open_.size() > kMaxOpenFrames) return latest;
  for (size_t index = 0; index < cameras_.size(); ++index) {
    const Member& camera = cameras_[index];
    const bool promised = camera.promised.count(frame);
    if (open.shots[index]) continue;
    if (promised && settings_.patient) return INFINITY;
    // Without half of the cameras, the wait begins once those that are missing have fallen silent.
    const double silent_at = std::max(open.opened_at, camera.heard_at + settings_.period_s);
    const double last_at = std::min(open.quorum_at, silent_at) + settings_.max_wait_s;
    // In a replay, an image may be overtaken by the next.
    const bool passed = camera.last_frame > frame + settings_.patient;
    if (promised) {
      latest = std::max(latest, last_at + detection_s_);
    } else if (!passed && (camera.attendance.present || settings_.patient)) {
      latest = std::max(latest, std::min(open.quorum_at + camera.attendance.wait_s, last_at));
    }
  }
  return latest;
}

std::optional<Bundle> Bundler::Close(double now) {
  if (open_.empty() || deadline() > now) return std::nullopt;
  auto entry = open_.extract(open_.begin());
  Open& open = entry.mapped();
  Bundle bundle{entry.key(), 0, {}, now, std::move(open.shots)};
  const double began_at = std::isfinite(open.quorum_at) ? open.quorum_at : open.opened_at;
  std::vector<double> exposures_s;
  for (size_t index = 0; index < cameras_.size(); ++index) {
    Member& camera = cameras_[index];
    Attendance& attendance = camera.attendance;
    if (bundle.shots[index]) {
      ++attendance.used;
      bundle.clock = bundle.shots[index]->clock;
      exposures_s.push_back(bundle.shots[index]->exposure_s);
      continue;
    }
    ++attendance.missing;
    const bool in_hand = camera.promised.lower_bound(bundle.frame) != camera.promised.end();
    if (camera.last_frame > bundle.frame || in_hand || open.flushed) continue;
    if (!camera.misses) camera.missed_since = began_at;
    camera.misses = std::min(camera.misses + 1, kMissesToLeave);
    if (attendance.present && camera.misses == kMissesToLeave &&
        now - camera.missed_since > settings_.max_wait_s) {
      attendance.present = false;
      ++attendance.absences;
      attendance.changed_at_frame = bundle.frame;
    }
  }
  // The median, so that one camera's bad stamp does not move it.
  std::sort(exposures_s.begin(), exposures_s.end());
  bundle.exposure_s = exposures_s[(exposures_s.size() - 1) / 2];
  closed_.emplace_back(bundle.frame, began_at);
  if (closed_.size() > kRememberedFrames) closed_.pop_front();
  return bundle;
}

void Bundler::Flush() {
  for (auto& [frame, open] : open_) open.flushed = true;
}

}  // namespace flydra
