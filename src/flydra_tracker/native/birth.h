// Finds new animals among the blobs that no track used.
#pragma once

#include "scene.h"

namespace flydra {

struct Birth {
  Vector3 position_m;
  Matrix3 covariance;
  std::vector<int> blobs;  // for each camera, or -1
  int views;
  double error_px2;  // mean
  bool dry = false;  // a little outside its tank, as a mirror image would be
};

/// Marks the blobs of each birth as used. Its cost is bounded however many blobs there are.
/// `outside` is set if the cameras agree on something that is passed over for not being in the
/// tank.
std::vector<Birth> FindBirths(const TrackerSettings& settings, std::vector<Observer>& observers,
                              bool& outside);

}  // namespace flydra
