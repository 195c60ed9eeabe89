// One track's best path given all of its blobs, earlier and later.
#pragma once

#include <vector>

#include "motion_filter.h"

namespace flydra {

template <int kColumns>
using Rows = Eigen::Matrix<double, Eigen::Dynamic, kColumns, Eigen::RowMajor>;

/// A row of `live` is the time since the previous row and the live position. A row of `sightings`
/// is a row number in `live`, a camera number, its exposure's lead on the frame and a raw pixel.
/// A row of the result is the position, the velocity and the variances of the position.
Rows<9> Smooth(const MotionSettings& settings, double body_length_m,
               const std::vector<Camera>& cameras, const std::vector<double>& noise_px,
               const Rows<4>& live, const Rows<5>& sightings);

}  // namespace flydra
