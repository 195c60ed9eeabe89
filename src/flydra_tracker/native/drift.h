// Changes of the whole picture, which no animal causes: the light's strength, and a nudge.
#pragma once

#include <optional>
#include <vector>

#include "background.h"
#include "body.h"

namespace flydra {

/// By what factor the image is brighter than the background. Empty if by too little to matter, or
/// by so much that the old background is of no use.
std::optional<float> FindGain(const Background& background, const uint8_t* image);

class NudgeFinder {
 public:
  /// By how much the scene has moved in the image. Empty unless that explains what has changed.
  std::optional<Vec> Find(const Background& background, const uint8_t* image);
  /// Call it when the background has been replaced or moved.
  void Forget() { marks_.clear(); }

 private:
  void FindMarks(const Background& background);

  std::vector<size_t> marks_;  // the sharpest edge in each part of the background
};

}  // namespace flydra
