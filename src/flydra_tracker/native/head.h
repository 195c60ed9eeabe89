// Where an animal's head is and where it points, from the ends of its body in each camera.
#pragma once

#include <optional>
#include <vector>

#include "motion_filter.h"
#include "orientation.h"
#include "records.h"

namespace flydra {

/// A Shape in ideal pixels.
struct IdealShape {
  struct End {
    Vector2 tip, direction;
    double weight;
  } ends[2];  // the likelier head first
  double length_px, eye_px, certainty;

  /// Empty for a blob that has no shape.
  static std::optional<IdealShape> From(const Shape& shape, const Camera& camera);
};

struct Sighting {
  const Camera* camera;
  const IdealShape* shape;
  double lead_s;
  int wall;
  // Filled in by the filter:
  Projection projection = {Vector2::Zero(), Matrix23::Zero(), false};  // of the expected tip
  int end = 0;
  double weight = 0;
};

/// Follows one end of the body from frame to frame, and weighs the evidence that it is the head.
class HeadFilter {
 public:
  /// Call it after the body's filter has been updated.
  void Update(std::vector<Sighting>& sightings, const MotionFilter& body, bool on_plane,
              const std::optional<Course>& course, double step_s);

  bool known() const { return known_; }
  /// From the body's middle towards the head, as a unit vector.
  Vector3 forward() const;
  /// Needs `known`.
  void WriteTo(Head& head, const MotionFilter& body) const;

 private:
  void Begin(std::vector<Sighting>& sightings, const MotionFilter& body, bool on_plane);
  double ChooseEnds(std::vector<Sighting>& sightings, const MotionFilter& body) const;
  void FindTip(std::vector<Sighting>& sightings, const Matrix3& prior);
  void FindGaze(const std::vector<Sighting>& sightings, bool on_plane, double step_s);
  Vector3 EyeOffsetM() const { return tip_m_ - eye_behind_m_ * gaze_; }

  bool started_ = false, known_ = false;
  double head_first_ = 0;  // log odds that the end being followed is the head
  double unseen_s_ = 0, eye_behind_m_ = 0, reach_m_ = 0;
  int views_ = 0;
  Vector3 middle_m_ = Vector3::Zero();  // of the body, when an end was last seen
  Vector3 tip_m_ = Vector3::Zero();     // from the body's middle
  Vector3 gaze_ = Vector3::UnitX();
  Vector3 swing_m_per_s_ = Vector3::Zero();  // of the eyes, about the body's middle
};

}  // namespace flydra
