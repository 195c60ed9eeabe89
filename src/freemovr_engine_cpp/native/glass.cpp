#include "glass.h"

#include <algorithm>
#include <cmath>
#include <osg/Vec3d>
#include <stdexcept>

namespace freemovr {

Wall::Wall(const WallRows& rows) {
  if (rows.size() < 4) throw std::invalid_argument("Expected a plane, water, a layer and air.");
  const osg::Vec3d normal(rows[0][0], rows[0][1], rows[0][2]);
  osg::Vec3d first = normal ^ (std::abs(normal.z()) < 0.7 ? osg::Z_AXIS : osg::X_AXIS);
  first.normalize();
  const osg::Vec3d all[] = {first, normal ^ first, normal};
  for (int i = 0; i < 3; ++i) axes_[i] = {all[i].x(), all[i].y(), all[i].z()};
  offset_m_ = rows[0][3];
  rounding_m_ = rows[1][2];
  contact_m_ = rows[1][3];
  for (size_t i = 1; i < rows.size(); ++i) slabs_.push_back({rows[i][0], rows[i][1]});
}

Wall::Vector Wall::Local(const float* point_m) const {
  const auto along = [&](const Vector& axis) {
    return axis[0] * point_m[0] + axis[1] * point_m[1] + axis[2] * point_m[2];
  };
  return {along(axes_[0]), along(axes_[1]), along(axes_[2]) - offset_m_};
}

double Wall::Threshold(double eye_m) const { return std::max(eye_m, 0.0) + rounding_m_; }

int Wall::SlabAt(double point_m) const {
  const int air = slabs_.size() - 1;
  const double outer_m = slabs_[air - 1].end_m;
  if (point_m >= outer_m + (outer_m > 0 ? contact_m_ : 0)) return air;
  int slab = 0;
  while (slab < air - 1 && point_m > slabs_[slab].end_m) ++slab;
  return slab;
}

// Its twins are in warp.cpp and data/kernels.cu.
Crossing Wall::Cross(double eye_m, double point_m, double reach_m2) const {
  double from_m = eye_m, thinnest = HUGE_VAL;
  for (const Slab& slab : slabs_) {
    const double to_m = std::min(std::max(slab.end_m, eye_m), point_m);
    slab.depth_m = to_m - from_m;
    from_m = to_m;
  }
  const Slab &water = slabs_.front(), &outer = slabs_.end()[-2], &air = slabs_.back();
  if (air.depth_m < contact_m_ && outer.depth_m > 0) {
    outer.depth_m += air.depth_m;
    air.depth_m = 0;
  }
  for (const Slab& slab : slabs_) {
    if (slab.depth_m > 0) thinnest = std::min(thinnest, slab.index);
  }
  for (const Slab& slab : slabs_) slab.ratio = std::min(thinnest / slab.index, 1.0);

  double rate = 0;  // the tangent in the thinnest substance, for each metre of reach
  const auto squared_root = [&](const Slab& slab) {
    return 1 + (1 - slab.ratio * slab.ratio) * rate * rate * reach_m2;
  };
  for (int turn = 0; turn < 100; ++turn) {
    double sum_m = 0, slope_m = 0;
    for (const Slab& slab : slabs_) {
      if (slab.depth_m <= 0) continue;
      const double inverse = 1 / squared_root(slab);
      const double share_m = slab.depth_m * slab.ratio * std::sqrt(inverse);
      sum_m += share_m;
      slope_m += share_m * inverse;
    }
    const double step = (1 - rate * sum_m) / slope_m;
    rate += step;
    if (!(step > 1e-4 * rate)) break;
  }

  Crossing found{0, 0};
  const double scale = std::sqrt(squared_root(water)) / water.ratio;
  for (const Slab& slab : slabs_) {
    if (slab.depth_m <= 0) continue;
    const double share_m = slab.depth_m / std::sqrt(squared_root(slab));
    (slab.ratio > water.ratio ? found.rising_m : found.falling_m) += scale * slab.ratio * share_m;
  }
  return found;
}

}  // namespace freemovr
