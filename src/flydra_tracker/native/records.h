// The rows that cross into Python. Their layouts are the dtypes in freemovr/observations.py.
#pragma once

#include <cstdint>

namespace flydra {

struct Point {
  double x, y, area, slope, eccentricity, cur_val, mean_val, sumsqf_val;
};

struct Shape {
  struct End {
    double x, y, rad, weight;
  } head, tail;
  double eye_share, certainty;
};

constexpr int kOutlineCorners = 32;

struct Outline {
  float corners[kOutlineCorners][2];
};

enum HeadSource : int64_t { kFromTravel, kFromShape };

struct Head {
  int64_t obj_id;
  double position_m[3], velocity_m_per_s[3], orientation_xyzw[4];
  int64_t views, source, doubtful;
};

struct Estimate {
  int64_t obj_id;
  double position_m[3], velocity_m_per_s[3], covariance[9];
  double heading_rad, orientation_xyzw[4], body_axis[3];
  int64_t views;
};

struct Association {
  int64_t obj_id, camera, point;
  double residual_px;
};

}  // namespace flydra
