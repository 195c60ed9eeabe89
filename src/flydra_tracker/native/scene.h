// The state that association, birth and the tracker share: cameras with their blobs, and tracks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "camera.h"
#include "head.h"
#include "motion_filter.h"
#include "orientation.h"

namespace flydra {

struct TrackerSettings {
  MotionSettings motion;
  std::optional<double> plane_z_m;
  double pixel_noise_px;  // until it is measured
  double tolerance_px;    // a blob this near its prediction is always considered
  double body_length_m;
  double max_unseen_s;
  int min_cameras;  // for a birth
  double min_eccentricity;
  int animals;  // or 0 if their count is not known
  bool free_running;
};

struct Blob {
  Vector2 pixel;  // ideal
  Vector2 along;  // its long axis in ideal pixels, scaled by how far to trust it; or zero
  int index;      // in the camera's points
  bool used;
  int shape;        // in the observer's shapes, or -1
  double size_px;   // the root of its area, or 0
  double contrast;  // in grey levels, or NaN
};

/// A camera, its blobs in this frame, and what has been learnt about it.
struct Observer {
  Camera camera;
  double variance_px2;
  double tolerance_px = 0;  // that of the settings, or more for large bodies
  bool reported = false;
  double lead_s = 0;             // by which its exposure follows the frame's time
  std::vector<Blob> blobs = {};  // by rising x
  std::vector<IdealShape> shapes = {};
  double squared_residuals = 0, redundancy = 0;
  int64_t images = 0;
  int side_votes = 0;  // which side of the camera its animals are on

  bool MaySee(const Projection& projection) const {
    constexpr int kDecisive = 50;
    return projection.pixel.allFinite() &&
           (projection.positive ? side_votes > -kDecisive : side_votes < kDecisive);
  }
  bool HasUnused() const {
    return std::any_of(blobs.begin(), blobs.end(), [](const Blob& blob) { return !blob.used; });
  }
  /// The first blob at or to the right of a column.
  int FirstFrom(double x) const {
    return std::partition_point(blobs.begin(), blobs.end(),
                                [x](const Blob& blob) { return blob.pixel.x() < x; }) -
           blobs.begin();
  }
  /// The nearest unused blob within the radius, or -1.
  int NearestUnused(const Vector2& pixel, double radius_px) const {
    int nearest = -1;
    double least = radius_px * radius_px;
    for (size_t i = FirstFrom(pixel.x() - radius_px);
         i < blobs.size() && blobs[i].pixel.x() <= pixel.x() + radius_px; ++i) {
      const double squared = (blobs[i].pixel - pixel).squaredNorm();
      if (!blobs[i].used && squared < least) least = squared, nearest = i;
    }
    return nearest;
  }
};

/// Another sight of a track in one camera: through a second wall of a tank, or mirrored.
struct Echo {
  int track;
  Path path;
  Projection projection;  // of the prediction
  int blob = -1;
};

/// One track in one camera, in this frame.
struct View {
  bool possible = false;
  int wall = kNoWall;
  Projection projection = {Vector2::Zero(), Matrix23::Zero(), false};  // of the prediction
  Vector2 expected_px = Vector2::Zero();  // given the motion and the other cameras
  Matrix2 expected_covariance = Matrix2::Zero();
  int blob = -1;
  bool shared = false;  // the blob is this animal and another, or its own image, run together
  double weight = 0;    // of an unshared blob, per square pixel
  Evidence evidence;
};

struct Track {
  MotionFilter filter;
  std::vector<View> views;
  CourseFinder course_finder = {};
  Orientation orientation = {};
  HeadFilter head = {};
  int64_t obj_id = -1;   // none until it is first reported
  int64_t heir_to = -1;  // the lost track beside which it began
  bool reported = false;
  Vector3 predicted_m = Vector3::Zero();
  Vector3 linearised_at_m = Vector3::Zero();  // an offset from the prediction
  Matrix3 search_covariance = Matrix3::Zero();
  Evidence evidence = {};  // the sum over the views
  int own_views = 0, shared_views = 0;
  int support = 0;       // evidence that it is real, gathered while it is not reported
  double unseen_s = 0;   // since any camera saw it
  double unfixed_s = 0;  // since enough cameras saw it to fix its position
  double crowded_s = 0;  // spent on top of an older track
  Vector3 began_m = Vector3::Zero();
  double age_s = 0;
  bool moved = false;                // further than a glint's flicker could explain
  bool stirred = false;              // a little, with a head, and before any track had moved
  bool found_there = false;          // in a camera's first images, so it was never seen to arrive
  bool inherited = false;            // its number was that of an animal lost elsewhere
  double px_per_m = 0, size_px = 0;  // in the last cameras to see it
  double girth_m = 0;  // the size of its blobs, while each is known to be one whole body; else 0

  /// It has been reported, but its animal was not found in this frame.
  bool Adrift() const { return obj_id >= 0 && unfixed_s > 0; }
};

}  // namespace flydra
