// Gives tracks their numbers, and judges which of them are animals.
#pragma once

#include <vector>

#include "scene.h"

namespace flydra {

class Roll {
 public:
  /// Flydra's clients take the number 0 to mean no animal.
  Roll(const TrackerSettings& settings, int64_t first_obj_id)
      : settings_(settings), next_obj_id_(first_obj_id) {}

  /// Numbers a track that has proved itself. If the count of animals is known and is made up, it
  /// takes the place of a lost or a doubtful one, or else waits without a number.
  void Enter(Track& track, std::vector<Track>& tracks);
  /// Keeps an ended track's number for a while, should its animal turn up again.
  void Retire(const Track& track);
  void Age(double step_s);
  void Clear() { vacancies_.clear(); }

  /// Call it for each reported track.
  void Note(const Track& track) { some_moved_ |= track.moved; }
  int64_t next_obj_id() const { return next_obj_id_; }
  bool some_moved() const { return some_moved_; }
  /// Whether it may be a speck, a glint or an object. Movement proves an animal. A head vouches for
  /// the first thing to arrive, but not for what was there already.
  bool Doubts(const Track& track) const;
  /// Whether it has stood where it began for so long that the user should hear of it.
  static bool Inert(const Track& track);

 private:
  struct Vacancy {
    int64_t obj_id;
    Vector3 position_m;
    double age_s;
  };

  bool Inherit(Track& track, std::vector<Track>& tracks);

  TrackerSettings settings_;
  std::vector<Vacancy> vacancies_;
  int64_t next_obj_id_;
  bool some_moved_ = false;
};

}  // namespace flydra
