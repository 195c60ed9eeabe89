// What each pixel looks like without an animal, and how much it flickers.
#pragma once

#include <cstdint>
#include <vector>

#include "pixel_kernels.h"
#include "runs.h"

namespace flydra {

struct BackgroundSettings {
  int threshold;             // grey levels
  double sigmas;             // a noisy pixel's threshold, in its standard deviations
  double adaptation_frames;  // the time constant
};

class Background {
 public:
  /// `watched` is zero where nothing may be detected.
  Background(const BackgroundSettings& settings, int width, int height, const uint8_t* watched,
             const PixelKernels& kernels);

  /// Forgets everything and takes this image as the background. A `settled` one is the mean of
  /// many, so the next images correct it more gently.
  void Restart(const uint8_t* image, bool settled = false);
  /// Follows a change of the light's strength.
  void Scale(float gain, const uint8_t* image);
  /// Follows a move of the whole scene. What comes into view is taken from the image.
  void Shift(float x_px, float y_px, const uint8_t* image);
  /// Readies the thresholds for the next image. Call it before `Compare`.
  void Prepare(const uint8_t* image);
  /// Moves one band of rows towards the image, except inside the boxes, which follow their
  /// surroundings. Taking the bands in turn makes every frame cost the same.
  void Learn(const uint8_t* image, const std::vector<Box>& animals);
  /// Replaces one pixel's background at once.
  void Replace(size_t index, uint8_t level) {
    mean_[index] = level_[index] = level;
    Bound(index, index + 1);
  }

  Comparison Compare(const uint8_t* image) const {
    return {image,       level_.data(), limit_.data(), static_cast<uint8_t>(settings_.threshold),
            low_.data(), high_.data()};
  }
  int width() const { return width_; }
  int height() const { return height_; }
  int threshold() const { return settings_.threshold; }
  bool started() const { return images_ > 0; }
  bool masked(size_t index) const { return masked_[index]; }
  const std::vector<float>& mean() const { return mean_; }
  const std::vector<float>& variance() const { return variance_; }

 private:
  void Bound(size_t begin, size_t end);
  void Refresh(const uint8_t* image);
  void FollowLight(const uint8_t* image, int y, float rate);
  void LearnRow(const uint8_t* image, int y, float mean_rate, float variance_rate);

  BackgroundSettings settings_;
  int width_, height_;
  const PixelKernels& kernels_;
  std::vector<float> mean_, variance_;
  std::vector<uint8_t> level_, limit_, masked_, frozen_, low_, high_;
  int64_t images_ = 0, head_start_ = 0;
};

}  // namespace flydra
