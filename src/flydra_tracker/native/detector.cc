#include "detector.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "rows.h"

namespace flydra {
namespace {

constexpr int kGhostImages = 4;     // an animal that merely passes over a mark is gone by then
constexpr int kEdgeReachPx = 2;     // spans a blurred edge
constexpr int kShadowMarginPx = 3;  // an animal's faint border must not be learnt either
constexpr size_t kSpareBlobs = 64;  // examined beyond max_points, to bound a frame's cost
constexpr int kImagesBetweenChecks = 15;  // for a slow change of the whole picture
constexpr int kSampledArea = 400;  // a quarter of a larger blob's edge is enough to judge it by

}  // namespace

Detector::Detector(const DetectorSettings& settings, int width, int height, const uint8_t* watched,
                   const std::string& instruction_set)
    : settings_(settings),
      width_(width),
      height_(height),
      watched_px_(std::count_if(watched, watched + static_cast<size_t>(width) * height,
                                [](uint8_t value) { return value != 0; })),
      kernels_(KernelsNamed(instruction_set)),
      background_(settings.background, width, height, watched, kernels_) {
  if (settings.bodies) finder_.emplace(*settings.bodies);
}

void Detector::Start(const uint8_t* picture, bool settled) {
  background_.Restart(picture, settled);
  nudge_finder_.Forget();
  if (finder_) finder_->Forget();
  images_unchecked_ = settled ? kImagesBetweenChecks : 0;
  changed_px_ = 0;
}

const Findings& Detector::Detect(const uint8_t* image) {
  findings_.points.clear(), findings_.shapes.clear(), findings_.outlines.clear();
  condition_.clutter_px = condition_.unlike = condition_.pale = 0;
  if (!background_.started() || !FindChanges(image)) {
    condition_.restarts += background_.started();
    if (finder_ && background_.started()) finder_->ForgetLight();
    Start(image, false);
    return findings_;
  }
  const Comparison pixels = background_.Compare(image);
  JoinRuns(pixels);
  Sift(pixels);
  Report(pixels);
  background_.Learn(image, animals_);
  return findings_;
}

// Finds the runs, after following the light and any nudge. False if neither explains the image.
bool Detector::FindChanges(const uint8_t* image) {
  const auto follow = [&](bool nudges) {
    const std::optional<float> gain = FindGain(background_, image);
    if (gain) background_.Scale(*gain, image);
    if (gain && finder_) finder_->ScaleLight(*gain);
    const std::optional<Vec> shift = nudges ? nudge_finder_.Find(background_, image) : std::nullopt;
    if (shift) {
      background_.Shift(shift->x, shift->y, image);
      nudge_finder_.Forget();
      ++condition_.nudges, condition_.nudged_px += *shift;
    }
    return gain || shift;
  };
  if (++images_unchecked_ > kImagesBetweenChecks) images_unchecked_ = 0, follow(true);
  background_.Prepare(image);
  const size_t usual_px = changed_px_ + changed_px_ / 2 + watched_px_ / 1000;
  const size_t usual_runs = runs_.size() + runs_.size() / 2 + kSpareBlobs / 2;
  const bool explained = FindRuns(background_.Compare(image));
  if ((explained && changed_px_ <= usual_px && runs_.size() <= usual_runs) || !follow(true))
    return explained;
  return FindRuns(background_.Compare(image));
}

// False when so much has changed that it must be the light and not an animal.
bool Detector::FindRuns(const Comparison& pixels) {
  runs_.Clear();
  const size_t size = static_cast<size_t>(width_) * height_;
  changed_px_ = 0;
  for (size_t at = 0; (at = kernels_.next_change(pixels, at, size)) < size;) {
    const int y = at / width_, sign = pixels.Difference(at) > 0 ? 1 : -1;
    const size_t row = static_cast<size_t>(y) * width_, begin = at;
    while (at < row + width_ && sign * pixels.Difference(at) > pixels.limit[at]) ++at;
    runs_.Add(y, begin - row, at - row, sign);
    if ((changed_px_ += at - begin) > watched_px_ / 3) return false;
  }
  return true;
}

// A little more than this may be the piece of an animal.
int Detector::LeastPatchPx() const {
  return finder_ && finder_->sure_of_size() ? finder_->LeastArea() / 2 : 0;
}

// The blobs that are of a size to be animals, the strongest first.
void Detector::JoinRuns(const Comparison& pixels) {
  runs_.Join(blobs_);
  const int least_px = std::max<int>(settings_.min_area_px, LeastPatchPx());
  const auto unlike = [&](const Patch& blob) {
    if (blob.area >= least_px && blob.area <= settings_.max_area_px) return false;
    condition_.clutter_px += blob.area;
    return true;
  };
  blobs_.erase(std::remove_if(blobs_.begin(), blobs_.end(), unlike), blobs_.end());
  for (Patch& blob : blobs_) {
    runs_.ForEach(blob, [&](const Run& run) {
      const size_t row = static_cast<size_t>(run.y) * width_;
      int difference = 0, limits = 0;
      for (size_t at = row + run.x0; at < row + run.x1; ++at) {
        difference += pixels.Difference(at), limits += pixels.limit[at];
      }
      blob.strength += run.sign * difference, blob.limits += limits;
    });
  }
  std::sort(blobs_.begin(), blobs_.end(), [](const Patch& a, const Patch& b) {
    return a.strength != b.strength ? a.strength > b.strength : a.first_run < b.first_run;
  });
}

// Sets aside the places that animals have left, and the blobs of the wrong sign.
void Detector::Sift(const Comparison& pixels) {
  animals_.clear();
  earlier_ghosts_.swap(ghosts_);
  ghosts_.clear();
  candidates_.clear();
  blobs_.resize(std::min(blobs_.size(), settings_.max_points + kSpareBlobs));
  for (const Patch& blob : blobs_) {
    MarkCover(blob);
    if (IsGhost(blob, pixels)) {
      Forget(blob, pixels);
    } else if (blob.sign != -settings_.polarity) {
      candidates_.push_back(&blob);
    } else {
      condition_.unlike += blob.area > 2 * LeastPatchPx();
      condition_.clutter_px += blob.area;
    }
  }
}

void Detector::Report(const Comparison& pixels) {
  using Role = BodyFinder::Role;
  auto& [points, shapes, outlines] = findings_;
  const size_t most = settings_.max_points;
  const std::vector<Role>* roles = nullptr;
  if (finder_) {
    roles = &finder_->Find({pixels, runs_, width_, height_}, candidates_);
    for (const Body& body : finder_->bodies()) {
      if (body.hidden_images || points.size() == most) continue;
      points.push_back(PointOf(body, pixels));
      shapes.push_back(ShapeOf(body));
      outlines.push_back(OutlineOf(body));
    }
  }
  earlier_found_.swap(found_);
  found_.clear();
  for (size_t i = 0; i < candidates_.size(); ++i) {
    const Patch& blob = *candidates_[i];
    Role role = roles ? (*roles)[i] : Role::kPoint;
    if (role == Role::kPoint && blob.area < 2 * LeastPatchPx()) role = Role::kSmall;
    if (role == Role::kSmall && !finder_->sure_of_size()) role = Role::kPoint;
    if (role != Role::kPoint && role != Role::kBody) {
      condition_.unlike += role == Role::kFaint || role == Role::kPale;
      condition_.pale += role == Role::kPale;
      condition_.clutter_px += blob.area;
      continue;
    }
    found_.push_back(blob);
    if (!MayBeFlicker(blob)) animals_.push_back(Grown(blob.box, kShadowMarginPx));
    if (role == Role::kPoint && points.size() < most) points.push_back(Measure(blob, pixels));
  }
  if (shapes.empty()) return;
  shapes.resize(points.size(), NoShape());
  outlines.resize(points.size(), NoOutline());
}

// Marks the blob's pixels, and the rim of partly covered pixels around them.
void Detector::MarkCover(const Patch& blob) {
  const Box box = outline_box_ = Grown(blob.box, 1);
  outline_.assign(static_cast<size_t>(box.width()) * box.height(), kOutside);
  const auto paint = [&](const Run& run, int margin, Cover cover) {
    const Box part = Grown({run.x0, run.y, run.x1, run.y + 1}, margin);
    for (int y = part.y0; y < part.y1; ++y) {
      std::fill_n(&outline_[(y - box.y0) * box.width() + part.x0 - box.x0], part.width(), cover);
    }
  };
  runs_.ForEach(blob, [&](const Run& run) { paint(run, 1, kRim); });
  runs_.ForEach(blob, [&](const Run& run) { paint(run, 0, kInside); });
}

template <class Visit>
void Detector::ForEachCovered(Visit visit) const {
  const uint8_t* cover = outline_.data();
  for (int y = outline_box_.y0; y < outline_box_.y1; ++y) {
    for (int x = outline_box_.x0; x < outline_box_.x1; ++x, ++cover) {
      if (*cover != kOutside) visit(x, y, static_cast<size_t>(y) * width_ + x);
    }
  }
}

// A faint blob where there was none before. It is reported, but the background learns from it, so
// that a flickering pixel raises its own threshold.
bool Detector::MayBeFlicker(const Patch& blob) const {
  return blob.strength < 2 * blob.limits &&
         std::none_of(earlier_found_.begin(), earlier_found_.end(), [&](const Patch& earlier) {
           return earlier.sign == blob.sign && earlier.box.Overlaps(blob.box);
         });
}

// An animal has its outline in the image. The place that one has left has it in the background.
bool Detector::IsGhost(const Patch& blob, const Comparison& pixels) {
  int64_t image_edge = 0, background_edge = 0;
  const auto across = [&](int x, int y, int dx, int dy) {
    const int inner_x = std::clamp(x - dx, blob.box.x0, blob.box.x1 - 1);
    const int inner_y = std::clamp(y - dy, blob.box.y0, blob.box.y1 - 1);
    const int outer_x = x + kEdgeReachPx * dx, outer_y = y + kEdgeReachPx * dy;
    if (outer_x < 0 || outer_x >= width_ || outer_y < 0 || outer_y >= height_) return;
    const Box& box = outline_box_;
    if (outline_[(y + dy - box.y0) * box.width() + x + dx - box.x0] == kInside) return;
    size_t inner = static_cast<size_t>(inner_y) * width_ + inner_x;
    if (!pixels.Changed(inner)) inner = static_cast<size_t>(y) * width_ + x;
    const size_t outer = static_cast<size_t>(outer_y) * width_ + outer_x;
    image_edge += std::abs(pixels.image[inner] - pixels.image[outer]);
    background_edge += std::abs(pixels.level[inner] - pixels.level[outer]);
  };
  const int stride = blob.area > kSampledArea ? 4 : 1;
  runs_.ForEach(blob, [&](const Run& run) {
    if (run.y % stride == 0) across(run.x0, run.y, -1, 0), across(run.x1 - 1, run.y, 1, 0);
    for (int x = (run.x0 + stride - 1) / stride * stride; x < run.x1; x += stride) {
      across(x, run.y, 0, -1);
      across(x, run.y, 0, 1);
    }
  });
  if (3 * image_edge < background_edge) return true;
  const int polarity = settings_.polarity || !finder_ ? settings_.polarity : finder_->sign();
  if (3 * background_edge < image_edge || blob.sign == polarity) return false;

  // An animal that is still leaving has both outlines. The ghost is the part that now looks like
  // the floor around it.
  const int around = SurroundingLevel(blob, pixels);
  int64_t image_contrast = 0, background_contrast = 0;
  ForEachCovered([&](int, int, size_t at) {
    if (blob.sign * pixels.Difference(at) <= pixels.limit[at]) return;
    image_contrast += std::abs(pixels.image[at] - around);
    background_contrast += std::abs(pixels.level[at] - around);
  });
  return 2 * image_contrast < background_contrast;
}

// The median of the image along a frame well outside the blob.
int Detector::SurroundingLevel(const Patch& blob, const Comparison& pixels) {
  const Box box = Grown(blob.box, 3 + std::max(blob.box.width(), blob.box.height()));
  const auto sample = [&](int x, int y) {
    samples_.push_back(pixels.image[static_cast<size_t>(y) * width_ + x]);
  };
  samples_.clear();
  for (int x = box.x0; x < box.x1; ++x) sample(x, box.y0), sample(x, box.y1 - 1);
  for (int y = box.y0; y < box.y1; ++y) sample(box.x0, y), sample(box.x1 - 1, y);
  const auto middle = samples_.begin() + samples_.size() / 2;
  std::nth_element(samples_.begin(), middle, samples_.end());
  return *middle;
}

void Detector::Forget(const Patch& blob, const Comparison& pixels) {
  int age = 1;
  for (const Ghost& ghost : earlier_ghosts_) {
    if (ghost.box.Overlaps(outline_box_)) age = std::max(age, ghost.age + 1);
  }
  ghosts_.push_back({outline_box_, std::min(age, kGhostImages)});
  if (age < kGhostImages) {
    animals_.push_back(outline_box_);  // or its contrast would be learnt as noise
    return;
  }
  ForEachCovered([&](int, int, size_t at) {
    if (blob.sign * pixels.Difference(at) > 0) background_.Replace(at, pixels.image[at]);
  });
}

// Moments weighted by contrast. The rim counts too: cutting at the threshold would pull a small
// blob towards the centre of its strongest pixel.
Point Detector::Measure(const Patch& blob, const Comparison& pixels) {
  MarkCover(blob);
  const std::vector<float>& mean = background_.mean();
  const double noise = settings_.background.threshold / 6.0;
  double total = 0, sx = 0, sy = 0, sxx = 0, sxy = 0, syy = 0, peak = -1;
  size_t peak_at = 0;
  ForEachCovered([&](int column, int row, size_t at) {
    if (background_.masked(at)) return;
    const double weight = std::max(blob.sign * (pixels.image[at] - mean[at]) - noise, 0.0);
    const double x = column - blob.box.x0, y = row - blob.box.y0;
    total += weight;
    sx += weight * x;
    sy += weight * y;
    sxx += weight * x * x;
    sxy += weight * x * y;
    syy += weight * y * y;
    if (weight > peak) peak = weight, peak_at = at;
  });
  const double x = sx / total, y = sy / total;
  return Summary({blob.box.x0 + x, blob.box.y0 + y, static_cast<double>(blob.area),
                  sxx / total - x * x, sxy / total - x * y, syy / total - y * y},
                 pixels.image[peak_at], mean[peak_at], background_.variance()[peak_at]);
}

Point Detector::PointOf(const Body& body, const Comparison& pixels) const {
  const Vec middle = body.spine.at[kNodes / 2];
  const size_t at = static_cast<size_t>(std::clamp<int>(middle.y + 0.5f, 0, height_ - 1)) * width_ +
                    std::clamp<int>(middle.x + 0.5f, 0, width_ - 1);
  return Summary({body.centre.x, body.centre.y, std::round(body.area), body.xx, body.xy, body.yy},
                 pixels.image[at], background_.mean()[at], background_.variance()[at]);
}

}  // namespace flydra
