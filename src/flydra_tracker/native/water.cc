#include "water.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace flydra {
namespace {

constexpr int kMostReflections = 3, kMostTrips = 3;
constexpr double kFaintest = 0.08;  // what a wall reflects when it is faced is far less
constexpr double kEdgeM = 1e-4;

// The cosine of the angle to the normal in a substance, or 0 if the light cannot enter it.
// `sideways2` is the square of index times sine, which is the same in all.
double CosineIn(double index, double sideways2) {
  return std::sqrt(std::max(1 - sideways2 / (index * index), 0.0));
}

// Fresnel's, for unpolarised light.
double Reflectance(double from, double to, double sideways2) {
  const double a = CosineIn(from, sideways2), b = CosineIn(to, sideways2);
  if (a * b == 0) return 1;
  const double s = (from * a - to * b) / (from * a + to * b);
  const double p = (from * b - to * a) / (from * b + to * a);
  return (s * s + p * p) / 2;
}

// Glass is denser than water, so its total reflection is at its dry face. Light may make that trip
// several times, or none, if the wet face reflects it.
struct Bounce {
  int wall, trips;
  double behind_m = 0;  // a plain mirror this far beyond the wet face would do the same
  double strength = 1;

  void Meet(const Water& water, double cosine) {
    const std::vector<Layer>& layers = water.walls[wall].layers;
    const double sideways2 = water.index * water.index * (1 - cosine * cosine);
    const double wet = Reflectance(water.index, layers.empty() ? 1 : layers[0].index, sideways2);
    behind_m = 0, strength = wet;
    if (!trips) return;
    double last = water.index;
    for (const Layer& layer : layers) {
      const double inside = CosineIn(layer.index, sideways2);
      if (inside == 0) break;
      behind_m += trips * layer.thickness_m * water.index * cosine / (layer.index * inside);
      last = layer.index;
    }
    const double dry = Reflectance(last, 1, sideways2);
    strength = (1 - wet) * (1 - wet) * dry * std::pow(dry * wet, trips - 1);
  }
};

class PathSearch {
 public:
  PathSearch(const Water& water, const Vector3& eye_m, const Vector3& point_m, double radius_m)
      : water_(water), eye_m_(eye_m), point_m_(point_m), radius_m_(radius_m + kEdgeM) {}

  // With the first `count` bounces, which it brings up to date. They start at the eye's end.
  Path Follow(int through, int count) {
    Path path{through, count};
    for (int i = 0; i < count; ++i) {
      const Wall& mirror = water_.walls[bounces_[i].wall];
      const Vector3& normal = mirror.normal;
      Eigen::AffineCompact3d reflection;
      reflection.linear() = Eigen::Matrix3d::Identity() - 2 * normal * normal.transpose();
      reflection.translation() = 2 * (mirror.point_m.dot(normal) + bounces_[i].behind_m) * normal;
      path.image_from_point = path.image_from_point * reflection;
    }
    const Wall& wall = water_.walls[through];
    const Vector3 image_m = path.image_from_point * point_m_;
    const double depth_m = -wall.BeyondM(image_m);
    Vector3 at_m = image_m, way = -wall.normal;
    if (depth_m > 0) {
      const Crossing crossing = water_.Cross(through, eye_m_, image_m);
      way += crossing.wet_tangent * crossing.outward;
      at_m -= depth_m * way;
      way.normalize();
    }
    path.margin_m = -water_.OutsideM(at_m, through);
    enters_ = true;
    for (int i = 0; i < count && enters_; ++i) {
      Bounce& bounce = bounces_[i];
      const Wall& mirror = water_.walls[bounce.wall];
      const double cosine = way.dot(mirror.normal);
      enters_ = cosine > 1e-6 && mirror.BeyondM(at_m) < radius_m_;
      if (!enters_) break;
      at_m += way * std::max(-mirror.BeyondM(at_m) / cosine, 0.0);
      bounce.Meet(water_, cosine);
      at_m += 2 * bounce.behind_m * (way / cosine - mirror.normal);
      way -= 2 * cosine * mirror.normal;
      path.strength *= bounce.strength;
      path.margin_m = std::min(path.margin_m, -water_.OutsideM(at_m, bounce.wall));
    }
    return path;
  }

  bool Shows(const Path& path) const { return path.margin_m > -radius_m_; }

  // An image of an image may show where the edge of some third wall hides the first image.
  void Reflect(int through, int count, std::vector<Path>& paths) {
    if (count == kMostReflections) return;
    for (int wall = 0; wall < static_cast<int>(water_.walls.size()); ++wall) {
      const Wall& mirror = water_.walls[wall];
      if (wall == (count ? bounces_[count - 1].wall : through)) continue;
      if (mirror.BeyondM(point_m_) > 0) continue;
      const std::array<Bounce, kMostReflections> earlier = bounces_;
      bounces_[count] = {wall, 0};
      for (int trips = 0; trips <= (mirror.layers.empty() ? 0 : kMostTrips); ++trips) {
        bounces_[count].trips = trips;
        Path path = Follow(through, count + 1);
        // The place of the plain mirror depends a little on the angle.
        for (int round = 0; round < (trips ? 2 : count > 0) && enters_; ++round) {
          path = Follow(through, count + 1);
        }
        if (!enters_ || (trips && path.strength < kFaintest)) break;
        if (path.strength < kFaintest) continue;
        if (Shows(path)) paths.push_back(path);
        Reflect(through, count + 1, paths);
      }
      bounces_ = earlier;
    }
  }

 private:
  const Water& water_;
  const Vector3 eye_m_, point_m_;
  const double radius_m_;
  std::array<Bounce, kMostReflections> bounces_ = {};
  bool enters_ = false;  // the last path met each of its mirrors, were they to have no end
};

}  // namespace

double Water::OutsideM(const Vector3& point_m, int except) const {
  double most_m = -INFINITY;
  for (int wall = 0; wall < static_cast<int>(walls.size()); ++wall) {
    if (wall != except) most_m = std::max(most_m, walls[wall].BeyondM(point_m));
  }
  return most_m;
}

Crossing Water::Cross(int through, const Vector3& eye_m, const Vector3& point_m) const {
  const Wall& wall = walls[through];
  const double point_beyond_m = wall.BeyondM(point_m), eye_beyond_m = wall.BeyondM(eye_m);
  const Vector3 offset_m = point_m - eye_m + (eye_beyond_m - point_beyond_m) * wall.normal;
  const double reach_m = std::max(offset_m.norm(), 1e-12), air_m = eye_beyond_m - wall.thickness_m;
  const double wet_ratio = 1 / index;
  // The reach is concave and rising in the tangent of the angle in air, so Newton's method climbs
  // to the root without overshooting.
  double tangent = 0, wet_tangent = 0, growth_m = 1;
  for (int round = 0; round < 50; ++round) {
    double shortfall_m = reach_m - tangent * air_m, face_m = wall.thickness_m;
    growth_m = air_m;
    const auto pass = [&](double depth_m, double ratio) {
      const double flatten = 1 / std::sqrt(1 + (1 - ratio * ratio) * tangent * tangent);
      wet_tangent = tangent * ratio * flatten;
      growth_m += depth_m * ratio * flatten * flatten * flatten;
      shortfall_m -= wet_tangent * depth_m;
    };
    for (auto layer = wall.layers.rbegin(); layer != wall.layers.rend(); ++layer) {
      if (face_m <= point_beyond_m) break;
      pass(std::min(layer->thickness_m, face_m - point_beyond_m), 1 / layer->index);
      face_m -= layer->thickness_m;
    }
    if (point_beyond_m < 0) pass(-point_beyond_m, wet_ratio);
    tangent += shortfall_m / growth_m;
    if (shortfall_m < 1e-9) break;
  }
  return {offset_m * (1 / reach_m), reach_m, air_m, tangent, wet_tangent, growth_m};
}

std::optional<std::pair<int, Line>> Water::Enter(const Line& in_air) const {
  std::optional<std::pair<int, Line>> found;
  double least_m = slack_m + kEdgeM;
  for (int through = 0; through < static_cast<int>(walls.size()); ++through) {
    const Wall& wall = walls[through];
    const double air_m = wall.BeyondM(in_air.origin_m) - wall.thickness_m;
    const double cosine = -in_air.direction.dot(wall.normal);
    if (!(air_m > 0) || cosine == 0) continue;
    const Vector3 sideways = (in_air.direction + cosine * wall.normal) * std::copysign(1.0, cosine);
    const auto way_in = [&](double own) -> Vector3 {
      return sideways / own - CosineIn(own, sideways.squaredNorm()) * wall.normal;
    };
    Vector3 at_m = in_air.origin_m + in_air.direction * (air_m / cosine);
    for (const Layer& layer : wall.layers) {
      const Vector3 way = way_in(layer.index);
      at_m -= way * (layer.thickness_m / way.dot(wall.normal));
    }
    const double miss_m = OutsideM(at_m, through);
    if (miss_m < least_m) least_m = miss_m, found = {through, Line{at_m, way_in(index)}};
  }
  return found;
}

void Water::FindPaths(const Vector3& eye_m, const Vector3& point_m, double radius_m, bool mirrored,
                      std::vector<Path>& paths) const {
  paths.clear();
  PathSearch search(*this, eye_m, point_m, radius_m);
  for (int wall = 0; wall < static_cast<int>(walls.size()); ++wall) {
    if (!(walls[wall].BeyondM(eye_m) > walls[wall].thickness_m)) continue;
    paths.push_back(search.Follow(wall, 0));
    if (paths.back().margin_m > paths[0].margin_m) std::swap(paths.back(), paths[0]);
  }
  if (paths.empty()) paths.emplace_back();
  paths.erase(std::remove_if(paths.begin() + 1, paths.end(),
                             [&](const Path& path) { return !search.Shows(path); }),
              paths.end());
  for (int wall = 0; mirrored && wall < static_cast<int>(walls.size()); ++wall) {
    if (walls[wall].BeyondM(eye_m) > walls[wall].thickness_m) search.Reflect(wall, 0, paths);
  }
}

}  // namespace flydra
