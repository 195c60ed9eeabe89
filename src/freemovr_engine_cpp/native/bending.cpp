#include "bending.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace freemovr {
namespace {

constexpr double kToleranceRad = 0.002 * M_PI / 180;
// As in refraction.py: a way costs its tangent, and this much for each metre that it misses its
// wall.
constexpr double kMissingPerM = 1e5;
// A shader's floats may put a point this far from where we do.
constexpr double kRoundingM = 2e-7;

struct Range {
  double low, high;

  double At(double x) const { return (low + high + x * (high - low)) / 2; }
  Range Squared() const {
    const double least = std::max({low, -high, 0.0}), most = std::max(-low, high);
    return {least * least, most * most};
  }
  Range operator+(Range b) const { return {low + b.low, high + b.high}; }
  Range operator+(double b) const { return {low + b, high + b}; }
  Range operator*(double b) const {
    return b < 0 ? Range{high * b, low * b} : Range{low * b, high * b};
  }
  Range operator*(Range b) const {
    const Range one = *this * b.low, other = *this * b.high;
    return {std::min(one.low, other.low), std::max(one.high, other.high)};
  }
};

/// Some points, from the eye, along a wall's three axes.
struct Extent {
  Extent(const Box& box_m, const Wall::Vector& eye_m) {
    for (int axis = 0; axis < 3; ++axis) {
      along_m[axis] =
          Range{box_m.lower[axis] - kRoundingM, box_m.upper[axis] + kRoundingM} + -eye_m[axis];
    }
    reach_m2 = along_m[0].Squared() + along_m[1].Squared();
  }

  /// Where they seem to be.
  Box Apparent(const Wall& wall, Range depth_m) const {
    Box box;
    const auto& [first, second, normal] = wall.axes();
    for (int i = 0; i < 3; ++i) {
      const Range all = along_m[0] * first[i] + along_m[1] * second[i] + depth_m * normal[i];
      box.lower[i] = all.low;
      box.upper[i] = all.high;
    }
    return box;
  }

  std::array<Range, 3> along_m;
  Range reach_m2;
};

template <size_t kCount, typename Number>
Number ValueOf(const std::array<float, kCount>& terms, Number x) {
  Number sum = x * terms[kCount - 1];
  for (size_t power = kCount - 2; power; --power) sum = (sum + terms[power]) * x;
  return sum + terms[0];
}

template <typename Number>
Number ValueOf(const Fit& fit, Number x, Number y) {
  const Number level = ValueOf(fit.level, x);
  return fit.Parallel() ? level : level + y * (ValueOf(fit.slope, x) + y * ValueOf(fit.curve, x));
}

/// From -1 to 1. Chebyshev's nodes are the odd ones, and an error peaks at the even ones.
template <size_t kNodes>
const std::array<double, 2 * kNodes + 1> kPlaces = [] {
  std::array<double, 2 * kNodes + 1> all;
  for (size_t i = 0; i < all.size(); ++i) all[i] = -std::cos(M_PI * i / (2 * kNodes));
  return all;
}();

/// The polynomial that agrees with a function at those nodes, by Newton's divided differences.
template <size_t kCount, typename Function>
std::array<double, kCount> Interpolated(Function function) {
  const auto node = [](int i) { return kPlaces<kCount>[2 * i + 1]; };
  constexpr int last = kCount - 1;
  std::array<double, kCount> terms;
  for (int i = 0; i <= last; ++i) terms[i] = function(node(i));
  for (int order = 1; order <= last; ++order) {
    for (int i = last; i >= order; --i) {
      terms[i] = (terms[i] - terms[i - 1]) / (node(i) - node(i - order));
    }
  }
  for (int order = last - 1; order >= 0; --order) {
    for (int i = order; i < last; ++i) terms[i] -= node(order) * terms[i + 1];
  }
  return terms;
}

std::optional<Fit> Fitted(const Wall& wall, double eye_m, const Extent& extent) {
  const Range reach_m2 = extent.reach_m2, depth_m = extent.along_m[2];
  const bool parallel = depth_m.high - depth_m.low < 5 * kRoundingM;
  const auto shift_m = [&](double x, double y) {
    return wall.Cross(eye_m, eye_m + depth_m.At(y), reach_m2.At(x)).Depth() - depth_m.At(y);
  };
  Fit fit{};
  const auto agrees = [&](double y, const auto& places) {
    return std::all_of(places.begin(), places.end(), [&](const double& x) {
      if ((&x - places.data()) % 2) return true;
      const double meant_m = shift_m(x, y), error_m = std::abs(ValueOf(fit, x, y) - meant_m);
      const double at_m2 = reach_m2.At(x),
                   distance_m2 = at_m2 + std::pow(depth_m.At(y) + meant_m, 2);
      // On the normal itself any shift gives the right direction, which says nothing of the rest.
      return error_m * std::sqrt(std::max(at_m2, reach_m2.At(-0.98))) < kToleranceRad * distance_m2;
    });
  };

  std::copy_n(wall.axes()[2].begin(), 3, fit.normal.begin());
  fit.scales[0] = 2 / (reach_m2.high - reach_m2.low);
  fit.scales[1] = -(reach_m2.At(0) + parallel * std::pow(depth_m.At(0), 2)) * fit.scales[0];
  // In floats, x has no digits left if the points are all at nearly one reach.
  if (!(fit.scales[0] * (reach_m2.high + depth_m.high * depth_m.high) < 1e4)) return std::nullopt;
  const auto level = Interpolated<8>([&](double x) { return shift_m(x, 0); });
  std::copy(level.begin(), level.end(), fit.level.begin());
  if (parallel) return agrees(-1, kPlaces<8>) ? std::optional(fit) : std::nullopt;

  fit.scales[2] = 2 / (depth_m.high - depth_m.low);
  fit.scales[3] = -depth_m.At(0) * fit.scales[2];
  const auto rest = [&](double y) {
    return Interpolated<4>([&](double x) { return shift_m(x, y) - ValueOf(fit.level, x); });
  };
  const double node = kPlaces<3>[5];
  const auto high = rest(node), low = rest(-node);
  for (int i = 0; i < 4; ++i) {
    fit.slope[i] = (high[i] - low[i]) / (2 * node);
    fit.curve[i] = (high[i] + low[i]) / (2 * node * node);
  }
  const bool good = agrees(-1, kPlaces<8>) && agrees(1, kPlaces<8>) && agrees(-0.5, kPlaces<4>) &&
                    agrees(0.5, kPlaces<4>);
  return good ? std::optional(fit) : std::nullopt;
}

void Enclose(Box& box, const Box& part) {
  box.Add(part.lower.data());
  box.Add(part.upper.data());
}

Box From(const Point& eye_m, Box box) {
  for (int axis = 0; axis < 3; ++axis) {
    box.lower[axis] -= eye_m[axis];
    box.upper[axis] -= eye_m[axis];
  }
  return box;
}

}  // namespace

/// Bounds on the ways through one wall to a block's points.
struct Bending::Passage {
  int wall;
  bool smooth;  // they are all beyond it, and in one substance
  Range depth_m, cost;
};

Bending::Bending(const Glass& glass) : walls_(glass.begin(), glass.end()) {}

void Bending::AddTile(const Rect& area_px, const std::vector<Point>& points_m) {
  Block tile{area_px, {}, std::vector<Box>(walls_.size()), {}};
  for (const Point& point_m : points_m) {
    tile.points_m.Add(point_m.data());
    for (size_t wall = 0; wall < walls_.size(); ++wall) {
      const auto [x, y, z] = walls_[wall].Local(point_m.data());
      tile.by_wall_m[wall].Add(Point{float(x), float(y), float(z)}.data());
    }
  }
  blocks_.push_back(std::move(tile));
}

void Bending::Gather() {
  sights_.assign(blocks_.size(), {});
  std::vector<int> tiles(blocks_.size());
  std::iota(tiles.begin(), tiles.end(), 0);
  if (!tiles.empty()) Join(tiles);
}

int Bending::Join(const std::vector<int>& tiles) {
  if (tiles.size() == 1) return tiles[0];
  Block all = blocks_[tiles[0]];
  int differing = 0;  // bits of the tiles' corners
  for (int tile : tiles) {
    const Block& one = blocks_[tile];
    differing |= (one.area_px.x0 ^ all.area_px.x0) | (one.area_px.y0 ^ all.area_px.y0);
    Enclose(all.points_m, one.points_m);
    for (size_t i = 0; i < walls_.size(); ++i) Enclose(all.by_wall_m[i], one.by_wall_m[i]);
  }
  // At a power of two, since a rasteriser is quickest with whole squares of its own.
  const int half_px = 1 << std::ilogb(differing);
  std::array<std::vector<int>, 4> quarters;
  for (int tile : tiles) {
    const Rect& at = blocks_[tile].area_px;
    quarters[bool(at.x0 & half_px) + 2 * bool(at.y0 & half_px)].push_back(tile);
  }
  for (const auto& quarter : quarters) {
    if (!quarter.empty()) all.parts.push_back(Join(quarter));
  }
  blocks_.push_back(std::move(all));
  return blocks_.size() - 1;
}

void Bending::Look(const Point& eye_m) {
  eye_m_ = eye_m;
  eyes_m_.clear();
  for (const Wall& wall : walls_) eyes_m_.push_back(wall.Local(eye_m.data()));
  fits_.clear();
  if (!blocks_.empty()) Visit(blocks_.size() - 1);
}

/// Those that may be the best for some point. `straight` says whether any may be in the water.
std::vector<Bending::Passage> Bending::Passages(const Block& block, bool& straight) const {
  std::vector<Passage> found;
  double best = HUGE_VAL;
  for (int place = 0; place < int(walls_.size()); ++place) {
    const Wall& wall = walls_[place];
    const Extent extent(block.by_wall_m[place], eyes_m_[place]);
    const double eye_m = eyes_m_[place][2], threshold_m = wall.Threshold(eye_m);
    const Range beyond_m = extent.along_m[2] + eye_m;
    if (!(beyond_m.high > threshold_m)) continue;
    const auto cross = [&](double point_m) {
      return std::pair(wall.Cross(eye_m, point_m, extent.reach_m2.low),
                       wall.Cross(eye_m, point_m, extent.reach_m2.high));
    };
    const auto [least, shallow_far] = cross(std::max(beyond_m.low, threshold_m));
    const auto [deep_near, most] = cross(beyond_m.high);
    const Range depth_m{least.rising_m + shallow_far.falling_m,
                        most.rising_m + deep_near.falling_m};

    // Where the light leaves the water, from the eye: first along this wall, then beyond another.
    const double wet_m = std::max(-eye_m, 0.0);
    const Range share{wet_m / depth_m.high, wet_m / depth_m.low};
    Range miss_m{0, 0};
    for (int other = 0; other < int(walls_.size()); ++other) {
      if (other == place) continue;
      const auto slope = [&](int axis) {
        const Wall::Vector& normal = walls_[other].axes()[2];
        return std::inner_product(normal.begin(), normal.end(), wall.axes()[axis].begin(), 0.0);
      };
      const Range out_m = (extent.along_m[0] * slope(0) + extent.along_m[1] * slope(1)) * share +
                          (wet_m * slope(2) + eyes_m_[other][2]);
      miss_m = {std::max(miss_m.low, out_m.low), std::max(miss_m.high, out_m.high)};
    }

    const bool whole = beyond_m.low > threshold_m;
    const bool smooth = whole && wall.SlabAt(beyond_m.low) == wall.SlabAt(beyond_m.high);
    const Range tangent{std::sqrt(extent.reach_m2.low) / deep_near.Depth(),
                        whole ? std::sqrt(extent.reach_m2.high) / shallow_far.Depth() : HUGE_VAL};
    found.push_back({place, smooth, depth_m, tangent + miss_m * kMissingPerM});
    best = std::min(best, found.back().cost.high);
    straight = straight && !whole;
  }
  const auto beaten = [&](const Passage& passage) { return passage.cost.low > best; };
  found.erase(std::remove_if(found.begin(), found.end(), beaten), found.end());
  return found;
}

void Bending::Visit(int number) {
  const Block& block = blocks_[number];
  bool straight = true;
  const std::vector<Passage> passages = Passages(block, straight);
  if (passages.empty()) return Settle(number, TileSight::kStraight, 0);
  if (const int wall = passages[0].wall; passages.size() == 1 && passages[0].smooth) {
    const Extent extent(block.by_wall_m[wall], eyes_m_[wall]);
    if (const auto fit = Fitted(walls_[wall], eyes_m_[wall][2], extent)) {
      fits_.push_back(*fit);
      return Settle(number, fits_.size() - 1, wall);
    }
  }
  for (int part : block.parts) Visit(part);
  if (!block.parts.empty()) return;
  TileSight& sight = sights_[number];
  sight.way = TileSight::kSolved;
  sight.directions.assign(straight, From(eye_m_, block.points_m));
  for (const Passage& passage : passages) {
    const Extent extent(block.by_wall_m[passage.wall], eyes_m_[passage.wall]);
    sight.directions.push_back(extent.Apparent(walls_[passage.wall], passage.depth_m));
  }
}

void Bending::Settle(int number, int way, int wall) {
  const Block& block = blocks_[number];
  for (int part : block.parts) Settle(part, way, wall);
  if (!block.parts.empty()) return;
  TileSight& sight = sights_[number];
  sight.way = way;
  if (way == TileSight::kStraight) return sight.directions.assign(1, From(eye_m_, block.points_m));
  const Fit& fit = fits_[way];
  const Extent extent(block.by_wall_m[wall], eyes_m_[wall]);
  const Range depth_m = extent.along_m[2];
  const Range measure_m2 = fit.Parallel() ? extent.reach_m2 + depth_m.Squared() : extent.reach_m2;
  const Range shift_m = ValueOf(fit, measure_m2 * fit.scales[0] + fit.scales[1],
                                depth_m * fit.scales[2] + fit.scales[3]);
  sight.directions.assign(1, extent.Apparent(walls_[wall], depth_m + shift_m));
}

}  // namespace freemovr
