#include "soft_warp.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <future>
#include <limits>
#include <type_traits>

// The loops are written so that compilers vectorise them. Every instruction set gives the same
// bits, since this file is compiled without fused multiply-adds.
#if defined(__x86_64__)
#define FOR_EACH_INSTRUCTION_SET gnu::target_clones("avx512f", "avx2", "default")
#else
#define FOR_EACH_INSTRUCTION_SET
#endif

namespace freemovr {
namespace {

constexpr int kRunPx = SoftWarp::kRunPx;
// Up to this gamma, the nearest step is within half a drive level, and up to 2.2 within a tenth.
constexpr float kMaxGamma = 3;
constexpr int kDriveSteps = 8192;
// Starting a thread takes as long as warping some ten tiles.
constexpr int kTilesForEachThread = 32, kMaxThreads = 8, kTilesAtOnce = 8;

using Run = SoftWarp::Run;

struct alignas(64) Light {
  float channels[3][kRunPx];
};

template <typename Level>
struct View {
  const Level* levels;
  int width, height;
  Point eye_m;
  float half_px;
  std::array<std::array<float, 2>, 6> centres_px;
  const uint32_t* drives;
};

/// For a loop of look-ups, which would otherwise be gathered into vectors more slowly.
void KeepScalar() { asm(""); }

/// Gives 0 for a NaN, so that an index made from it stays inside its array.
float UpTo(float most, float value) {
  const float positive = value > 0 ? value : 0;
  return positive < most ? positive : most;
}

/// The twin of look() in warp.cpp. It gives the cube's levels towards each point.
template <typename Level>
void Look(const View<Level>& given, const Run& points, Light& light) {
  const View<Level> view = given;  // a copy cannot alias the pixels
  const auto& centres = view.centres_px;
  alignas(64) uint32_t corner[kRunPx];
  alignas(64) float right[kRunPx], up[kRunPx];
  for (int i = 0; i < kRunPx; ++i) {
    const float x = points.x[i] - view.eye_m[0], y = points.y[i] - view.eye_m[1],
                z = points.z[i] - view.eye_m[2];
    const bool on_y = std::abs(y) > std::abs(x);
    const bool on_z = std::abs(z) > std::abs(on_y ? y : x);
    const float depth = on_z ? z : on_y ? y : x, scale = view.half_px / depth;
    const auto centre = [&](int xy) {
      const auto of = [&](int face) {
        const float ahead = centres[face][xy], behind = centres[face + 1][xy];
        return depth > 0 ? ahead : behind;
      };
      const float x_face = of(0), y_face = of(2), z_face = of(4);
      return (on_z ? z_face : on_y ? y_face : x_face) - 0.5f;
    };
    const float column = UpTo(view.width - 1, centre(0) + (on_z ? -x : on_y ? x : -y) * scale);
    const float row = UpTo(view.height - 1, centre(1) + (on_z ? y : z) * std::abs(scale));
    const int left = std::min(int(column), view.width - 2),
              low = std::min(int(row), view.height - 2);
    right[i] = column - left, up[i] = row - low;
    corner[i] = low * view.width + left;
  }

  // Neighbours in a row are fetched together.
  using Texel = std::conditional_t<sizeof(Level) == 1, uint32_t, uint64_t>;
  alignas(64) Texel below[2 * kRunPx], above[2 * kRunPx];
  const Level *const low_row = view.levels, *const high_row = low_row + size_t{4} * view.width;
#pragma GCC unroll 8
  for (int i = 0; i < kRunPx; ++i) {
    std::memcpy(&below[2 * i], low_row + size_t{4} * corner[i], 2 * sizeof(Texel));
    std::memcpy(&above[2 * i], high_row + size_t{4} * corner[i], 2 * sizeof(Texel));
    KeepScalar();
  }
  for (int i = 0; i < kRunPx; ++i) {
    const auto blend = [&](int channel) {
      const auto level = [&](Texel texel) {
        return int(texel >> 8 * sizeof(Level) * channel & std::numeric_limits<Level>::max());
      };
      const auto along = [&](Texel first, Texel second) {
        return level(first) + right[i] * (level(second) - level(first));
      };
      const float lower = along(below[2 * i], below[2 * i + 1]);
      return lower + up[i] * (along(above[2 * i], above[2 * i + 1]) - lower);
    };
    light.channels[0][i] = blend(0), light.channels[1][i] = blend(1),
    light.channels[2][i] = blend(2);
  }
}

template <typename Level>
void LookAlong(const View<Level>& view, const Run& points, const Run& streaks, Light& light) {
  Light parts[4];
  for (int part = 0; part < 4; ++part) {
    const float share = kStreakShares[part];
    Run moved;
    for (int i = 0; i < kRunPx; ++i) {
      moved.x[i] = points.x[i] + share * streaks.x[i];
      moved.y[i] = points.y[i] + share * streaks.y[i];
      moved.z[i] = points.z[i] + share * streaks.z[i];
    }
    Look(view, moved, parts[part]);
  }
  for (int channel = 0; channel < 3; ++channel) {
    const auto of = [&](int part, int i) { return parts[part].channels[channel][i]; };
    for (int i = 0; i < kRunPx; ++i) {
      light.channels[channel][i] = 0.25f * ((of(0, i) + of(1, i)) + (of(2, i) + of(3, i)));
    }
  }
}

/// `streaks` and `lifts` may be null.
template <typename Level>
[[gnu::flatten, FOR_EACH_INSTRUCTION_SET]] void WarpRun(const View<Level>& view, const Run& points,
                                                        const Run* streaks, const float* lifts,
                                                        uint32_t* out) {
  static constexpr float kNoLifts[kRunPx] = {};
  Light light;
  if (streaks) {
    LookAlong(view, points, *streaks, light);
  } else {
    Look(view, points, light);
  }
  if (!lifts) lifts = kNoLifts;
  alignas(64) uint32_t steps[3][kRunPx];
  for (int channel = 0; channel < 3; ++channel) {
    for (int i = 0; i < kRunPx; ++i) {
      const float weight = points.w[i] * (1.0f / std::numeric_limits<Level>::max());
      const float share = UpTo(1, light.channels[channel][i] * weight + lifts[i]);
      steps[channel][i] = int(std::sqrt(share) * (kDriveSteps - 1) + 0.5f) + channel * kDriveSteps;
    }
  }
  const uint32_t* const drives = view.drives;
  alignas(64) uint32_t pixels[kRunPx];
#pragma GCC unroll 8
  for (int i = 0; i < kRunPx; ++i) {
    pixels[i] = drives[steps[0][i]] | drives[steps[1][i]] | drives[steps[2][i]];
    KeepScalar();
  }
  for (int i = 0; i < kRunPx; ++i) pixels[i] = points.w[i] < 0 ? 0 : pixels[i];
  std::memcpy(out, pixels, sizeof pixels);
}

uint8_t Drive(const Response& response, int channel, double light) {
  if (response.red_max && channel < 2) return channel ? 0 : 255;
  double drive = std::pow(light, 1.0 / response.gamma[channel]);
  if (const auto& table = response.table; !table.empty()) {
    const double entry = drive * (table.size() - 1);
    const size_t low = entry, high = std::min(low + 1, table.size() - 1);
    drive = table[low][channel] + (entry - low) * (table[high][channel] - table[low][channel]);
  }
  return 255 * UpTo(1, drive) + 0.5f;
}

void Prefetch(const Run& run) {
  for (size_t at = 0; at < sizeof run; at += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(&run) + at);
  }
}

int ThreadsFor(int tiles) {
  const int wanted = std::min(tiles / kTilesForEachThread, kMaxThreads);
  cpu_set_t allowed;
  if (wanted < 2 || sched_getaffinity(0, sizeof allowed, &allowed)) return 1;
  return std::min(wanted, CPU_COUNT(&allowed));
}

}  // namespace

bool SoftWarp::Suits(const Response& response) {
  return *std::max_element(response.gamma.begin(), response.gamma.end()) <= kMaxGamma;
}

SoftWarp::SoftWarp(const Response& response) : lifted_(response.lifted) {
  for (int channel = 0; channel < 3; ++channel) {
    for (int step = 0; step < kDriveSteps; ++step) {
      drives_.push_back(Drive(response, channel, std::pow(step / (kDriveSteps - 1.0), 2))
                        << 8 * channel);
    }
  }
}

void SoftWarp::SetMap(const Map& map) {
  const int across = (map.width + kRunPx - 1) / kRunPx;
  const size_t runs = size_t(across) * ((map.height + kRunPx - 1) / kRunPx * kRunPx);
  width_ = height_ = runs_across_ = 0;
  Run unlit{};
  std::fill_n(unlit.w, kRunPx, -1);
  points_.assign(runs, unlit);
  streaks_.assign(map.streaks ? runs : 0, Run{});
  kinds_.assign(runs, Kind::kUnlit);
  frame_.assign(runs * kRunPx, 0);
  width_ = map.width, height_ = map.height, runs_across_ = across;
  for (int y = 0; y < height_; ++y) {
    for (int x = 0; x < width_; ++x) {
      const size_t at = map.At(x, y), run = RunAt(x, y);
      if (!map.OnScreen(at)) continue;
      const auto put = [i = x % kRunPx](const float* four, Run& to) {
        to.x[i] = four[0], to.y[i] = four[1], to.z[i] = four[2], to.w[i] = four[3];
      };
      put(map.points + at, points_[run]);
      if (map.streaks) put(map.streaks + at, streaks_[run]);
      kinds_[run] = std::max(kinds_[run], map.HasStreak(at) ? Kind::kStreaked : Kind::kPlain);
    }
  }
}

template <typename Level>
void SoftWarp::Draw(const CubeCopy<Level>& cube, const Work& work, const Point& eye_m) {
  const View<Level> view{
      cube.levels.data(),         cube.width,    cube.height, eye_m, work.layout.cube_px / 2.0f,
      FaceCentresPx(work.layout), drives_.data()};
  std::vector<std::array<int, 2>> corners_px;
  for (const Batch& batch : work.batches) {
    for (const auto& [x0, y0, x1, y1] : batch.areas_px) {
      for (int y = y0; y < y1; y += kRunPx) {
        for (int x = x0; x < x1; x += kRunPx) corners_px.push_back({x, y});
      }
    }
  }
  const auto warp_tile = [&](int x, int top) {
    for (int y = top; y < std::min(top + kRunPx, height_); ++y) {
      const size_t run = RunAt(x, y), ahead = std::min(run + 2, kinds_.size() - 1);
      if (kinds_[ahead] != Kind::kUnlit) Prefetch(points_[ahead]);
      if (kinds_[ahead] == Kind::kStreaked) Prefetch(streaks_[ahead]);
      if (kinds_[run] == Kind::kUnlit) continue;
      uint32_t* const out = &frame_[size_t(y) * stride_px() + x];
      __builtin_prefetch(out, 1), __builtin_prefetch(out + kRunPx / 2, 1);
      WarpRun(view, points_[run], kinds_[run] == Kind::kStreaked ? &streaks_[run] : nullptr,
              lifted_ && !streaks_.empty() ? streaks_[run].w : nullptr, out);
    }
  };
  std::atomic<size_t> next = 0;
  const auto take_tiles = [&] {
    for (size_t first; (first = next.fetch_add(kTilesAtOnce)) < corners_px.size();) {
      for (size_t i = first; i < std::min(first + kTilesAtOnce, corners_px.size()); ++i) {
        warp_tile(corners_px[i][0], corners_px[i][1]);
      }
    }
  };
  std::vector<std::future<void>> helpers;
  for (int more = ThreadsFor(corners_px.size()) - 1; more > 0; --more) {
    helpers.push_back(std::async(take_tiles));  // deferred, if no thread can be started
  }
  take_tiles();
}

template void SoftWarp::Draw(const CubeCopy<uint8_t>&, const Work&, const Point&);
template void SoftWarp::Draw(const CubeCopy<uint16_t>&, const Work&, const Point&);

void SoftWarp::Paint(const Rect& area_px, float grey) {
  const uint32_t level = 255 * UpTo(1, grey) + 0.5f;
  const int x0 = std::max(area_px.x0, 0), x1 = std::min(area_px.x1, width_);
  for (int y = std::max(area_px.y0, 0); x0 < x1 && y < std::min(area_px.y1, height_); ++y) {
    std::fill_n(&frame_[size_t(y) * stride_px() + x0], x1 - x0, level * 0x010101);
  }
}

}  // namespace freemovr
