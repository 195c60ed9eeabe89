#include "sketch.h"

namespace flydra {
namespace {

// The scatter of the real detector on simulated images, beyond what the pixels' noise explains.
constexpr double kSamplingPx = 0.03, kTipPx = 0.25, kSidewaysPx = 0.15;
constexpr double kCertainty = 3.5;
constexpr double kOneBlobSigmas2 = 16;  // between specks. Bodies are told apart until they cross:
constexpr double kOneBodySigmas2 = 1;
constexpr size_t kEndSlices = 3;  // give an end its direction

double Reach(const Matrix2& spread, const Vector2& way) { return std::sqrt(way.dot(spread * way)); }
double RootDeterminant(const Matrix2& m) { return std::sqrt(std::max(m.determinant(), 0.0)); }
Vector2 Across(const Vector2& way) { return {-way.y(), way.x()}; }
Vector2 Unit(const Vector2& step) { return step.norm() > 1e-9 ? step.normalized() : Vector2(1, 0); }
Vec ToVec(const Vector2& v) { return {static_cast<float>(v.x()), static_cast<float>(v.y())}; }

}  // namespace

Sketcher::Sketcher(Physique physique, const Optics& optics, std::vector<Vantage> vantages,
                   uint64_t seed)
    : physique_(std::move(physique)),
      optics_(optics),
      vantages_(std::move(vantages)),
      random_(seed) {}

int Sketcher::Sketch(size_t camera, const std::vector<Sitter>& sitters, Findings& found) {
  const Vantage& vantage = vantages_[camera];
  blots_.clear();
  for (const Sitter& sitter : sitters) {
    const double distance_m = (sitter.position_m - vantage.centre_m).norm();
    const bool small = vantage.focal_px * physique_.length_m < physique_.speck_px * distance_m;
    vantage.camera.FindPaths(sitter.position_m, 0, true, paths_);
    for (const Path& path : paths_) {
      path_ = path;
      if (auto blot = small ? Speck(vantage, sitter) : Trunk(vantage, sitter)) {
        blot->ink *= path.strength;
        blots_.push_back(*blot);
      }
    }
  }
  std::stable_sort(blots_.begin(), blots_.end(), [](auto& a, auto& b) { return a.ink > b.ink; });
  Merge();
  int count = 0;
  for (const Blot& blot : blots_) {
    if (count == vantage.max_points) break;
    if (const auto point = Measure(vantage, blot)) {
      found.points.push_back(*point), found.shapes.push_back(blot.shape);
      ++count;
    }
  }
  return count;
}

std::optional<Sketcher::Spot> Sketcher::Look(const Vantage& vantage, const Vector3& centre_m,
                                             const Matrix3& axes_m) const {
  const Projection ideal = vantage.camera.Project(centre_m, path_);
  const Vector2 middle(vantage.width / 2.0, vantage.height / 2.0);
  if (!ideal.positive || !((ideal.pixel - middle).norm() < vantage.fold_px)) return std::nullopt;
  const auto [raw, raw_from_ideal] = vantage.camera.Distort(ideal.pixel);
  const Matrix23 jacobian = raw_from_ideal * ideal.jacobian, axes_px = jacobian * axes_m;
  const double x = std::round(raw.x()), y = std::round(raw.y());
  bool seen = x >= 0 && x < vantage.width && y >= 0 && y < vantage.height;
  if (seen && !vantage.clear_to_m.empty()) {
    seen = vantage.clear_to_m[y * vantage.width + x] > (centre_m - vantage.centre_m).norm();
  }
  return Spot{raw, axes_px * axes_px.transpose(), jacobian, seen};
}

Matrix2 Sketcher::Blur(const Spot& spot, const Sitter& sitter) const {
  const Vector2 smear = spot.jacobian * sitter.velocity_m_per_s * optics_.exposure_s;
  return optics_.blur_px * optics_.blur_px * Matrix2::Identity() + smear * smear.transpose() / 12;
}

std::optional<Sketcher::Blot> Sketcher::Speck(const Vantage& vantage, const Sitter& sitter) const {
  const auto spot =
      Look(vantage, sitter.position_m, sitter.rotation * physique_.speck_radii_m.asDiagonal());
  if (!spot || !spot->seen) return std::nullopt;
  const double area = M_PI * RootDeterminant(spot->spread);
  return Blot{spot->centre, spot->spread / 4 + Blur(*spot, sitter), area, area, true, NoShape()};
}

std::optional<Sketcher::Blot> Sketcher::Trunk(const Vantage& vantage, const Sitter& sitter) {
  const size_t count = slices();
  // An ellipsoid this long has the second moment of a slice.
  const double radius_m = physique_.length_m / count / std::sqrt(3.0);
  spots_.clear();
  for (size_t i = 0; i < count; ++i) {
    const Vector3 place_m(sitter.spine_m[i].real(), sitter.spine_m[i].imag(), 0);
    const Vector3 radii_m(radius_m, physique_.half_widths_m[i], physique_.half_heights_m[i]);
    const auto spot = Look(vantage, sitter.position_m + sitter.rotation * place_m,
                           sitter.rotation * radii_m.asDiagonal());
    if (!spot) return std::nullopt;
    spots_.push_back(*spot);
    spots_.back().opacity = physique_.opacities[i];
  }
  const Vector2 step = (spots_.front().centre - spots_.back().centre) / (count - 1);
  const Vector2 origin = spots_.back().centre, across = Across(Unit(step));
  if (vantage.traits) KeepCore(across, vantage.traits->core);
  double widths = 0, total = 0, half_width = 0, end_on = 0;
  Vector2 sum = Vector2::Zero();
  Matrix2 squares = Matrix2::Zero();
  for (const Spot& spot : spots_) {
    if (!spot.seen) continue;
    const double reach = Reach(spot.spread, across), weight = reach * spot.opacity;
    const Vector2 at = spot.centre - origin;
    widths += reach, total += weight, sum += weight * at;
    squares += weight * (at * at.transpose() + spot.spread / 3);
    half_width = std::max(half_width, reach);
    end_on = std::max(end_on, M_PI * RootDeterminant(spot.spread));
  }
  if (!(total > 0)) return std::nullopt;
  const Vector2 mean = sum / total;
  const double area = std::max(2 * widths * step.norm(), end_on);
  return Blot{
      origin + mean, squares / total - mean * mean.transpose() + Blur(spots_.front(), sitter),
      area,          area * total / widths,
      false,         vantage.traits ? Ends(vantage.traits->eye_widths, half_width) : NoShape()};
}

// A thin, pale tail is blurred to less than the share of the contrast at which a body ends.
void Sketcher::KeepCore(const Vector2& across, double core) {
  const auto cover = [&](const Spot& spot) {
    return spot.opacity * std::erf(Reach(spot.spread, across) / (M_SQRT2 * optics_.blur_px));
  };
  double most = 0;
  for (const Spot& spot : spots_) most = std::max(most, cover(spot));
  while (spots_.size() > kEndSlices + 1 && cover(spots_.back()) < core * most) spots_.pop_back();
}

Shape Sketcher::Ends(double eye_widths, double half_width) {
  Body body;
  for (End* end : {&body.head, &body.tail}) {
    const Spot& last = spots_.front();
    const Vector2 stretch = last.centre - spots_[kEndSlices].centre, way = Unit(stretch);
    double beyond = 0;  // from a steep angle, a thicker slice sticks out further than the last
    for (const Spot& spot : spots_) {
      beyond = std::max(beyond, way.dot(spot.centre - last.centre) + Reach(spot.spread, way));
    }
    const Vector2 aside = Across(way) * Noise(kSidewaysPx);
    end->tip = ToVec(last.centre + way * (beyond + Noise(kTipPx)) + aside);
    end->direction = ToVec(Unit(stretch + way * beyond + aside));
    end->weight = last.seen;
    std::reverse(spots_.begin(), spots_.end());
  }
  body.half_width = std::hypot(half_width, optics_.blur_px);
  body.head.eyes = eye_widths * body.half_width;
  body.certainty = kCertainty;
  return ShapeOf(body);
}

// A weaker blot that runs into a stronger one becomes part of it.
void Sketcher::Merge() {
  for (size_t i = 0; i < blots_.size(); ++i) {
    for (size_t j = blots_.size(); --j > i;) {
      Blot &one = blots_[i], &other = blots_[j];
      const Vector2 gap = other.centre - one.centre;
      const double limit = std::isnan(one.shape.head.x) ? kOneBlobSigmas2 : kOneBodySigmas2;
      const Matrix2 both = (one.moments + other.moments) / 2;
      if (gap.squaredNorm() > limit * both.trace() || gap.dot(both.inverse() * gap) > limit)
        continue;
      const double share = other.ink / (one.ink + other.ink);
      one.centre += share * gap;
      one.moments += share * (other.moments - one.moments + (1 - share) * gap * gap.transpose());
      one.area += other.area, one.ink += other.ink;
      blots_.erase(blots_.begin() + j);
    }
  }
}

std::optional<Point> Sketcher::Measure(const Vantage& vantage, const Blot& blot) {
  const double contrast = vantage.animal_level - vantage.floor_level, noise = optics_.noise_levels;
  const double ink = std::abs(contrast) * blot.ink;
  // As a Gaussian, sampled by pixels.
  const Matrix2 sampled = blot.moments + Matrix2::Identity() / 12;
  const Vector2 off = blot.centre - blot.centre.array().round().matrix();
  const double footprint = 2 * M_PI * RootDeterminant(sampled);
  const double nearest = std::exp(-off.dot(sampled.inverse() * off) / 2) / footprint;
  const double peak = ink * std::min(nearest, 1 / blot.area) + Noise(noise);
  if (peak <= vantage.threshold) return std::nullopt;
  const double covered = blot.speck ? footprint * std::log(peak / vantage.threshold) : blot.area;
  const double area = std::max(std::round(covered), 1.0);
  if (area < vantage.min_area_px || area > vantage.max_area_px) return std::nullopt;
  // Each pixel of the blob and its rim pulls at the centre by its noise.
  const double pixels = std::pow(std::sqrt(area) + 2, 2);
  const double scatter = std::hypot(noise * pixels / std::sqrt(12.0) / ink, kSamplingPx);
  const double x = blot.centre.x() + Noise(scatter), y = blot.centre.y() + Noise(scatter);
  const Matrix2& m = blot.moments;
  const double grey = std::round(vantage.floor_level + std::copysign(peak, contrast));
  return Summary({x, y, area, m(0, 0), m(0, 1), m(1, 1)}, std::clamp(grey, 0.0, 255.0),
                 vantage.floor_level, noise * noise);
}

}  // namespace flydra
