#include "drift.h"

#include <cstdlib>

namespace flydra {
namespace {

constexpr int kGainGrid = 24, kDimmest = 24, kBrightest = 250;  // outside these a ratio is unsure
constexpr float kMostGain = 1.25;
constexpr int kMarkGrid = 16, kReachPx = 12;
constexpr size_t kLeastMarks = 8;
constexpr float kMostMiss = 40;  // so that the marks under an animal have little say

}  // namespace

std::optional<float> FindGain(const Background& background, const uint8_t* image) {
  std::array<float, kGainGrid * kGainGrid> ratios;
  int count = 0, watched = 0;
  float brightest = 0;
  for (int row = 0; row < kGainGrid; ++row) {
    const size_t y = (2 * row + 1) * static_cast<size_t>(background.height()) / (2 * kGainGrid);
    for (size_t column = 0; column < kGainGrid; ++column) {
      const size_t at =
          y * background.width() + (2 * column + 1) * background.width() / (2 * kGainGrid);
      if (background.masked(at)) continue;
      ++watched;
      const float level = background.mean()[at];
      if (level < kDimmest || level > kBrightest) continue;
      ratios[count++] = image[at] / level;
      brightest = std::max(brightest, level);
    }
  }
  if (count < std::max(watched / 8, 20)) return std::nullopt;
  const auto quantile = [&](int quarters) {
    const auto nth = ratios.begin() + count * quarters / 4;
    std::nth_element(ratios.begin(), nth, ratios.begin() + count);
    return *nth;
  };
  const float gain = quantile(2), change = std::abs(gain - 1);
  // The median's own error is about the spread between the quartiles over the root of the count.
  const bool sure = change * std::sqrt(count) > 4 * (quantile(3) - quantile(1));
  const bool matters = 4 * change * brightest > background.threshold();
  if (!sure || !matters || gain > kMostGain || gain * kMostGain < 1) return std::nullopt;
  return gain;
}

void NudgeFinder::FindMarks(const Background& background) {
  const int width = background.width(), margin = kReachPx + 2;
  const int across = width - 2 * margin, down = background.height() - 2 * margin;
  const float* mean = background.mean().data();
  for (int tile = 0; tile < kMarkGrid * kMarkGrid && across > 0 && down > 0; ++tile) {
    const int column = tile % kMarkGrid, row = tile / kMarkGrid;
    float sharpest = 2 * background.threshold();
    size_t mark = 0;
    for (int y = row * down / kMarkGrid; y < (row + 1) * down / kMarkGrid; y += 3) {
      for (int x = column * across / kMarkGrid; x < (column + 1) * across / kMarkGrid; x += 2) {
        const size_t at = static_cast<size_t>(y + margin) * width + x + margin;
        const float edge =
            std::abs(mean[at + 1] - mean[at - 1]) + std::abs(mean[at + width] - mean[at - width]);
        if (edge > sharpest && !background.masked(at)) sharpest = edge, mark = at;
      }
    }
    if (mark) marks_.push_back(mark);
  }
  marks_.push_back(0);  // shows that the search has been made
}

std::optional<Vec> NudgeFinder::Find(const Background& background, const uint8_t* image) {
  if (marks_.empty()) FindMarks(background);
  const auto first = marks_.begin(), last = marks_.end() - 1;
  const Comparison pixels = background.Compare(image);
  const ptrdiff_t width = background.width();
  size_t changed = 0;
  Box spread{background.width(), background.height(), 0, 0};
  for (auto mark = first; mark != last; ++mark) {
    if (std::abs(pixels.Difference(*mark)) <= pixels.least_limit) continue;
    const int x = *mark % width, y = *mark / width;
    ++changed, spread = spread.With({x, y, x, y});
  }
  // Marks that lie close together may be those of an animal that stood in the background.
  const bool wide = 2 * spread.width() > width || 2 * spread.height() > background.height();
  if (changed < std::max(kLeastMarks, marks_.size() / 4) || !wide) return std::nullopt;
  const auto miss = [&](Vec shift) {
    const int x = std::floor(shift.x), y = std::floor(shift.y);
    const float right = shift.x - x, down = shift.y - y;
    float sum = 0;
    for (auto mark = first; mark != last; ++mark) {
      const uint8_t* at = image + *mark + y * width + x;
      const float upper = at[0] + right * (at[1] - at[0]);
      const float lower = at[width] + right * (at[width + 1] - at[width]);
      sum +=
          std::min(std::abs(upper + down * (lower - upper) - background.mean()[*mark]), kMostMiss);
    }
    return sum;
  };
  const float unmoved = miss({});
  float least = unmoved;
  Vec best;
  for (const auto& [step, steps] : {std::pair{1.0f, kReachPx}, std::pair{0.2f, 4}}) {
    const Vec around = best;
    for (int y = -steps; y <= steps; ++y) {
      for (int x = -steps; x <= steps; ++x) {
        const Vec shift = around + Vec{x * step, y * step};
        // Along a straight edge every shift fits, so the shortest is preferred.
        const float cost = miss(shift) + 0.002f * unmoved * shift.Norm();
        if (cost < least) least = cost, best = shift;
      }
    }
  }
  return least < 0.6f * unmoved ? std::optional(best) : std::nullopt;
}

}  // namespace flydra
