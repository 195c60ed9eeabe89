#include "film.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace flydra {
namespace {

constexpr double kSamplesAlong = 200;
constexpr int kMaxSmearSteps = 32;

double Cross(const Vector2& a, const Vector2& b) { return a.x() * b.y() - a.y() * b.x(); }

/// By Andrew's monotone chain. The first corner comes again at the end.
std::vector<Vector2> Hull(std::vector<Vector2> points) {
  std::sort(points.begin(), points.end(), [](const Vector2& a, const Vector2& b) {
    return std::pair(a.x(), a.y()) < std::pair(b.x(), b.y());
  });
  std::vector<Vector2> hull{points.front()};
  for (int side = 0; side < 2; ++side) {
    const size_t kept = hull.size();
    for (size_t i = 1; i < points.size(); ++i) {
      while (hull.size() > kept &&
             Cross(hull.back() - hull.end()[-2], points[i] - hull.back()) <= 0) {
        hull.pop_back();
      }
      hull.push_back(points[i]);
    }
    std::reverse(points.begin(), points.end());
  }
  return hull;
}

/// The symmetric matrix whose square this is.
Matrix2 Root(const Matrix2& spread) {
  const double area = std::sqrt(std::max(spread.determinant(), 0.0));
  return (spread + area * Matrix2::Identity()) / std::sqrt(spread.trace() + 2 * area + 1e-30);
}

/// An index, reflected about the first and last of `count`.
int Reflected(int index, int count) {
  if (index >= 0 && index < count) return index;
  const int period = std::max(2 * count - 2, 1), place = std::abs(index) % period;
  return place < count ? place : period - place;
}

/// Makes each `step` rows into one, by a filter that is centred on them, and transposes.
void FilterRows(const std::vector<float>& from, int columns, int rows, int step,
                const std::vector<float>& taps, std::vector<float>& to) {
  const int fewer = rows / step, reach = (int(taps.size()) - step) / 2;
  to.resize(size_t(columns) * fewer);
  std::vector<float> sum(columns);
  for (int row = 0; row < fewer; ++row) {
    std::fill(sum.begin(), sum.end(), 0.0f);
    for (size_t tap = 0; tap < taps.size(); ++tap) {
      const float* line = &from[size_t(Reflected(row * step + tap - reach, rows)) * columns];
      const float weight = taps[tap];
      for (int column = 0; column < columns; ++column) sum[column] += weight * line[column];
    }
    for (int column = 0; column < columns; ++column) to[size_t(column) * fewer + row] = sum[column];
  }
}

#if defined(__x86_64__)
[[gnu::target_clones("avx2", "default")]]
#endif
void AddNoise(const uint8_t* __restrict picture, const int8_t* __restrict noise, size_t count,
              uint8_t* __restrict image) {
  for (size_t at = 0; at < count; ++at) {
    // Only bytes, so that the compiler can take many at a time.
    const uint8_t gain = noise[at] > 0 ? noise[at] : 0, loss = gain - noise[at];
    const uint8_t raised = picture[at] + std::min<uint8_t>(gain, ~picture[at]);
    image[at] = raised - std::min(loss, raised);
  }
}

}  // namespace

Film::Film(int width, int height, std::vector<uint8_t> floor, std::vector<float> clear_to_m,
           double blur_px, double exposure_s)
    : size_{width, height},
      picture_(std::move(floor)),
      clear_to_m_(std::move(clear_to_m)),
      blur_px_(blur_px),
      exposure_s_(exposure_s) {}

void Film::Paint(const Viewpoint& viewpoint, const Figure& figure) {
  static const Outline ring = [] {
    constexpr double kStep = 2 * M_PI / kCorners;
    const double radius = std::sqrt(kStep / std::sin(kStep));  // for the area of a unit circle
    Outline corners;
    for (int i = 0; i < kCorners; ++i) {
      corners[i] = radius * Vector2(std::cos(i * kStep), std::sin(i * kStep));
    }
    return corners;
  }();
  const Camera& camera = viewpoint.camera;
  const int wall = camera.has_tank() ? figure.wall : camera.only_wall();
  const Vector2 middle_px(width() / 2.0, height() / 2.0);
  const size_t count = figure.shown.size();
  const Eigen::Map<const Eigen::Matrix3Xd> vectors_m(figure.ellipsoids_m, 3, 4 * count);

  std::vector<std::optional<Vector2>> smears_px(count);  // of those that are seen
  outlines_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    const Vector3 centre_m = vectors_m.col(4 * i), travel_m = exposure_s_ * figure.velocity_m_per_s;
    const Matrix3 axes_m = vectors_m.middleCols<3>(4 * i + 1);
    const double reach_m = std::max(axes_m.cwiseAbs().maxCoeff(), travel_m.cwiseAbs().maxCoeff());
    if (!figure.shown[i] || !(viewpoint.axis.dot(centre_m - camera.centre_m()) > 2 * reach_m)) {
      continue;
    }
    const Projection ideal = camera.Project(centre_m, wall);
    if (!ideal.positive || !((ideal.pixel - middle_px).norm() < viewpoint.fold_px)) continue;
    const auto [raw_px, raw_from_ideal] = camera.Distort(ideal.pixel);
    const Matrix23 jacobian = raw_from_ideal * ideal.jacobian, axes_px = jacobian * axes_m;
    const Matrix2 root = Root(axes_px * axes_px.transpose());
    if (!root.allFinite()) continue;
    for (int corner = 0; corner < kCorners; ++corner) {
      outlines_[i][corner] = raw_px + root * ring[corner];
    }
    smears_px[i] = jacobian * travel_m;
  }

  std::vector<Link> links;
  Eigen::AlignedBox2d box;
  for (const auto& [opacity, start, stop] : figure.links) {
    const auto begin = smears_px.begin();
    if (std::find(begin + start, begin + stop, std::nullopt) != begin + stop) continue;
    links.emplace_back(opacity, start, stop);
    for (size_t i = start; i < stop; ++i) {
      for (const Vector2& corner : outlines_[i]) box.extend(corner);
    }
  }
  if (links.empty()) return;
  const size_t first = std::get<1>(links[0]);
  const double distance_m = (vectors_m.col(4 * first) - camera.centre_m()).norm();
  const double blur_px = std::hypot(blur_px_, viewpoint.focal_px * figure.soft_m / distance_m);
  const Vector2 smear_px = *smears_px[first];

  Patch patch;
  for (int axis = 0; axis < 2; ++axis) {
    const double size = size_[axis];
    const double margin = std::min(std::ceil(std::abs(smear_px[axis]) / 2 + 3 * blur_px), size);
    const double low = std::max(std::floor(box.min()[axis] + 0.5), 0.0) - margin;
    const double high = std::min(std::floor(box.max()[axis] + 1.5), size) + margin;
    if (!(low < size && high > 0 && low < high)) return;
    patch.first[axis] = low, patch.size[axis] = high - low;
  }
  const double side_px = std::sqrt(double(patch.size[0]) * patch.size[1]);
  patch.fine = 1 << std::clamp<long>(std::lround(std::log2(kSamplesAlong / side_px)), 1, 4);
  // The lens blurs before the pixels sample, or a speck would cling to a pixel's centre.
  patch.middle = std::max(patch.fine / 4, 1);

  samples_.assign(size_t(patch.size[0]) * patch.size[1] * patch.fine * patch.fine, 0);
  for (const Link& link : links) Fill(patch, link);
  Shrink(patch);
  if (!smear_px.isZero(0)) Smear(patch, smear_px, blur_px);
  Blur(patch, blur_px);

  const auto [left, top] = patch.first;
  for (int y = std::max(top, 0); y < std::min(top + patch.size[1], height()); ++y) {
    for (int x = std::max(left, 0); x < std::min(left + patch.size[0], width()); ++x) {
      if (!clear_to_m_.empty() && !(clear_to_m_[y * width() + x] > distance_m)) continue;
      const double share = figure.strength * opacity_[(y - top) * patch.size[0] + x - left];
      const double before = picture_[y * width() + x];
      Set(x, y, before + share * (figure.level - before));
    }
  }
}

void Film::Fill(const Patch& patch, const Link& link) {
  const auto [opacity, start, stop] = link;
  const Vector2 origin_px(patch.first[0] - 0.5, patch.first[1] - 0.5);
  std::vector<Vector2> corners;
  for (size_t i = start; i < stop; ++i) {
    for (const Vector2& corner_px : outlines_[i]) {
      corners.push_back((corner_px - origin_px) * patch.fine - Vector2(0.5, 0.5));
    }
  }
  const std::vector<Vector2> hull = Hull(std::move(corners));
  const int columns = patch.size[0] * patch.fine, rows = patch.size[1] * patch.fine;
  const auto next = [](double at, int most) {
    return int(std::clamp(std::ceil(at), 0.0, 1.0 * most));
  };
  std::vector<std::pair<int, int>> spans(rows, {columns, 0});
  for (size_t i = 1; i < hull.size(); ++i) {
    const Vector2 &a = hull[i - 1], &b = hull[i];
    const int end = next(std::max(a.y(), b.y()), rows);
    for (int y = next(std::min(a.y(), b.y()), rows); y < end; ++y) {
      const int x = next(a.x() + (y - a.y()) / (b.y() - a.y()) * (b.x() - a.x()), columns);
      spans[y] = {std::min(spans[y].first, x), std::max(spans[y].second, x)};
    }
  }
  const uint8_t level = std::lround(255 * opacity);
  for (int y = 0; y < rows; ++y) {
    const auto [from, to] = spans[y];
    if (from < to) std::fill_n(&samples_[size_t(y) * columns + from], to - from, level);
  }
}

void Film::Shrink(const Patch& patch) {
  const int step = patch.fine / patch.middle;
  const int columns = patch.size[0] * patch.middle, rows = patch.size[1] * patch.middle;
  const int fine_columns = columns * step;
  const float scale = 1.0f / (255 * step * step);
  opacity_.resize(size_t(columns) * rows);
  std::vector<uint16_t> sum(fine_columns);
  for (int y = 0; y < rows; ++y) {
    std::fill(sum.begin(), sum.end(), 0);
    for (int within = 0; within < step; ++within) {
      const uint8_t* line = &samples_[size_t(y * step + within) * fine_columns];
      for (int x = 0; x < fine_columns; ++x) sum[x] += line[x];
    }
    for (int x = 0; x < columns; ++x) {
      int total = 0;
      for (int within = 0; within < step; ++within) total += sum[x * step + within];
      opacity_[size_t(y) * columns + x] = scale * total;
    }
  }
}

void Film::Smear(const Patch& patch, const Vector2& smear_px, double blur_px) {
  const int columns = patch.size[0] * patch.middle, rows = patch.size[1] * patch.middle;
  const int steps = std::min<double>(1 + smear_px.norm() / blur_px, kMaxSmearSteps);
  spare_.assign(opacity_.size(), 0);
  for (int step = 0; step < steps; ++step) {
    const Vector2 shift = smear_px * patch.middle * ((step + 0.5) / steps - 0.5);
    if (std::abs(shift.x()) > columns || std::abs(shift.y()) > rows) continue;
    for (int corner = 0; corner < 4; ++corner) {
      const int right = std::floor(shift.x()) + corner % 2,
                down = std::floor(shift.y()) + corner / 2;
      const float weight =
          (1 - std::abs(shift.x() - right)) * (1 - std::abs(shift.y() - down)) / steps;
      for (int y = std::max(down, 0); y < rows + std::min(down, 0); ++y) {
        for (int x = std::max(right, 0); x < columns + std::min(right, 0); ++x) {
          spare_[y * columns + x] += weight * opacity_[(y - down) * columns + x - right];
        }
      }
    }
  }
  opacity_.swap(spare_);
}

void Film::Blur(const Patch& patch, double blur_px) {
  // A Gaussian, and then the mean over a pixel, as one filter.
  const int step = patch.middle;
  const double sigma = blur_px * step;
  const int reach = std::min<double>(std::ceil(4 * sigma), step * (patch.size[0] + patch.size[1]));
  std::vector<float> taps(2 * reach + step);
  double total = 0;
  for (int at = -reach; at <= reach; ++at) {
    const double weight = std::exp(-0.5 * at * at / (sigma * sigma));
    for (int within = 0; within < step; ++within) taps[at + reach + within] += weight;
    total += weight * step;
  }
  for (float& tap : taps) tap /= total;
  FilterRows(opacity_, patch.size[0] * step, patch.size[1] * step, step, taps, spare_);
  FilterRows(spare_, patch.size[1], patch.size[0] * step, step, taps, opacity_);
}

void Film::Shine(int left, int top, int columns, int rows, const double* spot, double levels) {
  for (int y = top; y < top + rows; ++y) {
    for (int x = left; x < left + columns; ++x) {
      Set(x, y, picture_[y * width() + x] + levels * *spot++);
    }
  }
}

void Film::Set(int x, int y, double level) {
  const int at = y * width() + x;
  const uint8_t rounded = std::clamp(level, 0.0, 255.0) + 0.5;
  if (rounded != picture_[at]) painted_.emplace_back(at, std::exchange(picture_[at], rounded));
}

void Film::Develop(const int8_t* noise, uint8_t* image) {
  AddNoise(picture_.data(), noise, picture_.size(), image);
  for (; !painted_.empty(); painted_.pop_back()) {
    picture_[painted_.back().first] = painted_.back().second;
  }
}

}  // namespace flydra
