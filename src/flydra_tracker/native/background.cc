#include "background.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

namespace flydra {
namespace {

constexpr int kBands = 64;
constexpr int kWholeImages = 8;  // learnt from in full, to average out the first one's noise
constexpr int kFlankPx = 8;
constexpr float kSaturated = 253;
constexpr float kFastestVarianceRate = 1.0f / 16;

}  // namespace

Background::Background(const BackgroundSettings& settings, int width, int height,
                       const uint8_t* watched, const PixelKernels& kernels)
    : settings_(settings), width_(width), height_(height), kernels_(kernels), frozen_(width) {
  const size_t size = static_cast<size_t>(width) * height;
  mean_.resize(size);
  variance_.resize(size);
  level_.resize(size);
  limit_.resize(size);
  masked_.resize(size);
  low_.resize(size / kGroupPx);
  high_.resize(size / kGroupPx);
  for (size_t i = 0; i < size; ++i) masked_[i] = watched[i] ? 0 : 255;
}

void Background::Restart(const uint8_t* image, bool settled) {
  std::copy_n(image, mean_.size(), mean_.begin());
  std::copy_n(image, level_.size(), level_.begin());
  images_ = 1;
  head_start_ = settled ? kWholeImages : 0;
}

void Background::Scale(float gain, const uint8_t* image) {
  float* mean = mean_.data();
#pragma GCC ivdep
  for (size_t i = 0, size = mean_.size(); i < size; ++i) {
    // How far past white a saturated pixel was is not known, so it may not have dimmed.
    const float least = mean[i] > kSaturated ? image[i] : 0;
    mean[i] = std::min(std::max(mean[i] * gain, least), 255.0f);
  }
  Refresh(image);
}

void Background::Shift(float x_px, float y_px, const uint8_t* image) {
  const int left = std::floor(-x_px), up = std::floor(-y_px);
  const float right = -x_px - left, down = -y_px - up;
  const std::vector<float> old = mean_;
  std::copy_n(image, mean_.size(), mean_.begin());
  for (int y = std::max(-up, 0); y < std::min(height_ - 1 - up, height_); ++y) {
    for (int x = std::max(-left, 0); x < std::min(width_ - 1 - left, width_); ++x) {
      const float* from = &old[static_cast<size_t>(y + up) * width_ + x + left];
      const float upper = from[0] + right * (from[1] - from[0]);
      const float lower = from[width_] + right * (from[width_ + 1] - from[width_]);
      mean_[static_cast<size_t>(y) * width_ + x] = upper + down * (lower - upper);
    }
  }
  Refresh(image);
  images_ = std::min<int64_t>(images_, 2);  // whole images then mend what the move has blurred
  head_start_ = 0;
}

// Renews the levels and thresholds, and learns nothing.
void Background::Refresh(const uint8_t* image) {
  for (int y = 0; y < height_; ++y) LearnRow(image, y, 0, 0);
}

void Background::Prepare(const uint8_t* image) {
  if (images_ != 1) return;
  // The second image gives the sensor's noise: a quantile of the change, which animals barely move.
  std::array<size_t, 256> counts{};
  size_t total = 0;
  // A stored background may be of another scene, so there each change is taken from its
  // neighbour's.
  const auto change_at = [&](size_t i) { return image[i] - level_[i]; };
  for (size_t i = head_start_ ? 2 : 0; i < level_.size(); i += 7) {
    if (masked_[i]) continue;
    ++counts[std::min(std::abs(change_at(i) - (head_start_ ? change_at(i - 2) : 0)), 255)];
    ++total;
  }
  const double wanted = 0.683 * total;
  double below = 0;
  int change = 0;
  while (below + counts[change] < wanted) below += counts[change++];
  double sigma = total ? std::max(change - 0.5 + (wanted - below) / counts[change], 0.0) : 0;
  if (head_start_) sigma = std::min(sigma / std::sqrt(2), settings_.threshold / 3.0);
  std::fill(variance_.begin(), variance_.end(), sigma * sigma);
  Refresh(image);
}

void Background::Learn(const uint8_t* image, const std::vector<Box>& animals) {
  int first = 0, last = height_;
  int64_t lessons = ++images_;
  if (images_ > kWholeImages) {
    const int band = (images_ - kWholeImages - 1) % kBands;
    first = band * height_ / kBands;
    last = (band + 1) * height_ / kBands;
    lessons = kWholeImages + 1 + (images_ - kWholeImages - 1) / kBands;
  }
  const double least_rate =
      images_ > kWholeImages || !head_start_ ? kBands / settings_.adaptation_frames : 0;
  const float rate = std::clamp(least_rate, 1.0 / (lessons + head_start_), 1.0);
  for (int y = first; y < last; ++y) {
    std::fill(frozen_.begin(), frozen_.end(), 0);
    bool occupied = false;
    for (const Box& box : animals) {
      if (y < box.y0 || box.y1 <= y) continue;
      std::fill_n(&frozen_[box.x0], box.width(), 1);
      occupied = true;
    }
    if (occupied) FollowLight(image, y, rate);
    LearnRow(image, y, rate, std::min(rate, kFastestVarianceRate));
  }
}

// The floor under an animal cannot be seen, so it changes as the floor on either side does. Were it
// left as it was, a slow change of light would grow into a blob around a resting animal.
void Background::FollowLight(const uint8_t* image, int y, float rate) {
  const size_t row = static_cast<size_t>(y) * width_;
  const auto first = frozen_.begin(), last = frozen_.end();
  for (auto begin = std::find(first, last, 1); begin != last; begin = std::find(begin, last, 1)) {
    const int x0 = begin - first, x1 = (begin = std::find(begin, last, 0)) - first;
    float change = 0;
    int count = 0;
    for (int x = std::max(x0 - kFlankPx, 0); x < std::min(x1 + kFlankPx, width_); ++x) {
      if (frozen_[x] || masked_[row + x]) continue;
      change += image[row + x] - mean_[row + x];
      ++count;
    }
    for (int x = x0; count && x < x1; ++x) {
      mean_[row + x] = std::clamp(mean_[row + x] + rate * change / count, 0.0f, 255.0f);
    }
  }
}

void Background::LearnRow(const uint8_t* image, int y, float mean_rate, float variance_rate) {
  const size_t row = static_cast<size_t>(y) * width_;
  kernels_.learn({image + row, frozen_.data(), &masked_[row], &mean_[row], &variance_[row],
                  &level_[row], &limit_[row], width_, mean_rate, variance_rate,
                  static_cast<float>(settings_.threshold), static_cast<float>(settings_.sigmas)});
  Bound(row, row + width_);
}

// Renews the bounds of the whole groups that these pixels are in.
void Background::Bound(size_t begin, size_t end) {
  const size_t last = std::min((end + kGroupPx - 1) / kGroupPx, low_.size());
  const uint8_t threshold = settings_.threshold, *level = level_.data();
  uint8_t *low = low_.data(), *high = high_.data();
#pragma GCC ivdep
  for (size_t group = begin / kGroupPx; group < last; ++group) {
    uint8_t least = 255, greatest = 0;
    for (size_t i = 0; i < kGroupPx; ++i) {
      least = std::min(least, level[group * kGroupPx + i]);
      greatest = std::max(greatest, level[group * kGroupPx + i]);
    }
    low[group] = std::max(greatest, threshold) - threshold;
    high[group] = std::min<uint8_t>(least, 255 - threshold) + threshold;
  }
}

}  // namespace flydra
