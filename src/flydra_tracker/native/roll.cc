#include "roll.h"

#include <functional>

namespace flydra {
namespace {

constexpr double kVacancyS = 5;     // after that it may be another animal, put into the arena
constexpr double kNewcomerS = 0.3;  // what has stood unnumbered for longer is not the lost animal
constexpr double kInertS = 10;
constexpr double kLeastBodyPx = 12;  // a shorter animal that rests looks like any speck
constexpr double kOutweighs = 1.6;   // in size, which is the root of the area

// A track that has moved is never displaced, not even by a hand.
bool Displaces(const Track& newcomer, const Track& holder) {
  if (!holder.reported || holder.moved || !holder.own_views) return false;
  return newcomer.size_px > (newcomer.moved ? 1 / kOutweighs : kOutweighs) * holder.size_px;
}

// It then ends in the next frame.
void Dismiss(Track& track) {
  track.obj_id = -1;
  track.reported = false;
  track.support = -1000;
}

}  // namespace

void Roll::Enter(Track& track, std::vector<Track>& tracks) {
  // A body that appears where it stands, when no animal has been lost, is a stain or a fold.
  const auto lost = std::mem_fn(&Track::Adrift);
  if (some_moved_ && !track.moved && track.girth_m > 0 && !settings_.animals &&
      vacancies_.empty() && std::none_of(tracks.begin(), tracks.end(), lost) &&
      std::any_of(tracks.begin(), tracks.end(), std::mem_fn(&Track::reported))) {
    return;
  }
  if (settings_.animals) {
    const int numbered = std::count_if(tracks.begin(), tracks.end(),
                                       [](const Track& other) { return other.obj_id >= 0; });
    if (Doubts(track) && track.age_s > kNewcomerS) return;
    const bool room = numbered + static_cast<int>(vacancies_.size()) < settings_.animals;
    if (!room && Inherit(track, tracks)) return;
    if (!room) {
      const auto impostor = std::find_if(tracks.begin(), tracks.end(), [&](const Track& other) {
        return Displaces(track, other);
      });
      if (impostor == tracks.end()) return;
      if (impostor->inherited) track.obj_id = impostor->obj_id;
      Dismiss(*impostor);
    }
  }
  if (track.obj_id < 0) track.obj_id = next_obj_id_++;
}

// From the nearest of the animals that are lost.
bool Roll::Inherit(Track& track, std::vector<Track>& tracks) {
  double least_m = INFINITY;
  const auto nearest = [&](const Vector3& position_m) {
    const double distance_m = (position_m - track.filter.position_m()).norm();
    if (!(distance_m < least_m)) return false;
    least_m = distance_m;
    return true;
  };
  Track* lost = nullptr;
  for (Track& other : tracks) {
    if (other.Adrift() && !other.reported && nearest(other.filter.position_m())) lost = &other;
  }
  auto vacant = vacancies_.end();
  for (auto each = vacancies_.begin(); each != vacancies_.end(); ++each) {
    if (nearest(each->position_m)) vacant = each;
  }
  if (vacant != vacancies_.end()) {
    track.obj_id = vacant->obj_id;
    vacancies_.erase(vacant);
  } else if (lost) {
    track.obj_id = lost->obj_id;
    Dismiss(*lost);
  }
  return track.inherited = track.obj_id >= 0;
}

void Roll::Retire(const Track& track) {
  if ((settings_.animals || track.girth_m > 0) && track.filter.position_m().allFinite()) {
    vacancies_.push_back({track.obj_id, track.filter.position_m(), 0});
  }
}

void Roll::Age(double step_s) {
  for (Vacancy& vacancy : vacancies_) vacancy.age_s += step_s;
  vacancies_.erase(std::remove_if(vacancies_.begin(), vacancies_.end(),
                                  [](const Vacancy& vacancy) { return vacancy.age_s > kVacancyS; }),
                   vacancies_.end());
}

bool Roll::Doubts(const Track& track) const {
  if (track.moved || (track.stirred && !(some_moved_ && Inert(track)))) return false;
  if (some_moved_) return true;
  const bool vouched_for = track.head.known() && !track.found_there;
  return !vouched_for && settings_.body_length_m * track.px_per_m > kLeastBodyPx;
}

bool Roll::Inert(const Track& track) { return !track.moved && track.age_s > kInertS; }

}  // namespace flydra
