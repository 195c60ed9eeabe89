#include "anatomy.h"

namespace flydra {
namespace {

constexpr int kSections = 10, kLeastSections = 5, kPasses = 3;
constexpr float kSettledCosine = 0.998;
constexpr float kMostCertainty = 4;
constexpr float kLeastSpot = 0.2, kSpotOdds = 4;
constexpr float kClearCells =
    1.5;  // an edge nearer than this to a neighbour may be the neighbour's

// Measures one end, given roughly where it is.
class EndGauge {
 public:
  EndGauge(const Silhouette& silhouette, const std::vector<const Spine*>& neighbours,
           float half_width, float window)
      : silhouette_(silhouette),
        neighbours_(neighbours),
        half_width_(half_width),
        window_(window) {}

  // The midline runs through the middles of cuts across the body, and leaves it at the tip.
  End Measure(const End& guess) const {
    End end = guess;
    float seen = 0;
    for (int pass = 0; pass < kPasses; ++pass) {
      const End before = end;
      seen = Straighten(end);
      if (!FindTip(end)) seen = 0;
      const bool settled = end.direction.Dot(before.direction) > kSettledCosine &&
                           (end.tip - before.tip).Norm2() < 1;
      if (seen == 0 || settled) break;
    }
    end.weight = seen;
    return seen > 0 ? end : guess;
  }

  // How far behind the tip two dark spots flank a paler midline. Negative if they do not.
  float EyeSpots(const End& end) const {
    const Vec side = end.direction.Across() * (0.7f * half_width_);
    float total = 0, sum = 0, most = 0;
    for (int i = 1; i <= 12; ++i) {
      const float back = 0.15f * i * half_width_;
      const Vec on = end.tip - end.direction * back;
      const float flanks = std::min(silhouette_.Cover(on + side), silhouette_.Cover(on - side));
      const float excess = std::max(flanks - silhouette_.Cover(on), 0.0f);
      total += excess, sum += excess * back, most = std::max(most, excess);
    }
    return most > kLeastSpot ? sum / total : -1;
  }

  // The mean cover straight beyond the tip, where wings and fins trail.
  float Fringe(const End& end) const {
    float sum = 0;
    for (int along = 0; along < 4; ++along) {
      for (int side = -1; side <= 1; ++side) {
        sum += Spare(end.tip + end.direction * (1.5f + 0.3f * along * half_width_) +
                     end.direction.Across() * (0.3f * side * half_width_));
      }
    }
    return sum / 12;
  }

  // How much something narrow stands out on arcs round the tip. A shadow is not narrow.
  float Whip(const End& end) const {
    constexpr int kSteps = 48, kFlank = 3;
    float least = 1;
    for (const float radius : {1.6f * half_width_, 2.0f * half_width_}) {
      const Vec pivot = end.tip - end.direction * (0.8f * half_width_);
      std::array<float, kSteps> covers;
      static const Vec turn = Vec::Towards(3.6f / kSteps), first = Vec::Towards(-1.8f);
      Vec ray = end.direction * first.x + end.direction.Across() * first.y;
      for (float& cover : covers) {
        cover = Spare(pivot + ray * radius);
        ray = ray * turn.x + ray.Across() * turn.y;
      }
      float most = 0;
      for (int i = kFlank; i + kFlank < kSteps; ++i) {
        most = std::max(most, covers[i] - std::max(covers[i - kFlank], covers[i + kFlank]));
      }
      least = std::min(least, most);
    }
    return least;
  }

 private:
  bool Hidden(Vec point) const {
    return silhouette_.AtBorder(point) ||
           std::any_of(neighbours_.begin(), neighbours_.end(), [point](const Spine* other) {
             return other->NearestTo(point).distance < kClearCells;
           });
  }

  float Spare(Vec point) const {
    const float cover = silhouette_.Cover(point);
    return cover > 0 && Hidden(point) ? 0 : cover;
  }

  // Returns the share of the cuts that counted.
  float Straighten(End& end) const {
    const Vec across = end.direction.Across();
    std::array<float, kSections> backs, sides, weights;
    const int sections = std::clamp<int>(window_ / 1.5f, kLeastSections, kSections);
    int count = 0;
    float side = 0;
    for (int i = 0; i < sections; ++i) {
      const float back = window_ * (i + 1.5f) / (sections + 0.5f);
      const Vec on = end.tip - end.direction * back + across * side;
      const float left = silhouette_.ToEdge(on, across, 2 * half_width_);
      const float right = silhouette_.ToEdge(on, across * -1, 2 * half_width_);
      if (left < 0 || right < 0 || Hidden(on + across * left) || Hidden(on - across * right))
        continue;
      const float shift = (left - right) / 2;
      // A cut that runs out along a leg is much wider than the body is deep.
      if ((left + right) / 2 > 1.5f * silhouette_.Depth(on + across * shift) + 2) continue;
      backs[count] = back, sides[count] = side += shift, weights[count++] = 1;
    }
    if (2 * count < sections) return 0;
    float slope = 0, offset = 0;
    const float scatter = 0.3f + 0.04f * half_width_;
    for (int round = 0; round < 3; ++round) {
      float w = 0, b = 0, s = 0, bb = 0, bs = 0;
      for (int i = 0; i < count; ++i) {
        w += weights[i], b += weights[i] * backs[i], s += weights[i] * sides[i];
        bb += weights[i] * backs[i] * backs[i], bs += weights[i] * backs[i] * sides[i];
      }
      slope = (w * bs - b * s) / (w * bb - b * b);
      offset = (s - slope * b) / w;
      for (int i = 0; i < count; ++i) {
        const float miss = (sides[i] - offset - slope * backs[i]) / scatter;
        weights[i] = 1 / (1 + miss * miss);
      }
    }
    end.tip += across * offset;
    end.direction = (end.direction - across * slope).Unit();
    return static_cast<float>(count) / sections;
  }

  bool FindTip(End& end) const {
    const float back = 0.6f * half_width_;
    const Vec inside = end.tip - end.direction * back;
    const float distance = silhouette_.ToEdge(inside, end.direction, back + 0.7f * half_width_ + 1);
    if (distance >= 0) end.tip = inside + end.direction * distance;  // otherwise a tail goes on
    return !Hidden(end.tip);
  }

  const Silhouette& silhouette_;
  const std::vector<const Spine*>& neighbours_;
  float half_width_, window_;
};

// The first end of a spine, with its direction over a stretch.
End EndOf(const Spine& spine, float stretch) {
  int node = 1;
  while (node + 1 < kNodes && (spine.at[node] - spine.at[0]).Norm() + spine.radius[0] < stretch)
    ++node;
  const Vec direction = (spine.at[0] - spine.at[node]).Unit();
  return {spine.at[0] + direction * spine.radius[0], direction};
}

}  // namespace

Body Anatomist::Describe(const Silhouette& silhouette, const std::vector<int>& lumps) {
  Body body;
  cells_.clear();
  for (const int lump : lumps) {
    silhouette.lump_runs().ForEach(silhouette.lumps()[lump], [&](const Run& run) {
      for (int x = run.x0; x < run.x1; ++x) {
        cells_.push_back(
            {{static_cast<float>(x), static_cast<float>(run.y)}, silhouette.Depth(x, run.y)});
        body.half_width = std::max(body.half_width, cells_.back().depth);
      }
    });
  }
  Weigh(silhouette, lumps, body);
  TraceSpine(silhouette, body);
  return body;
}

// Moments of the lumps with their peel put back. Weights rise smoothly across the edge, which
// makes the centre exact to a small part of a pixel and leaves shadows out.
void Anatomist::Weigh(const Silhouette& silhouette, const std::vector<int>& lumps, Body& body) {
  const int margin = silhouette.peel() + 2.5f;
  spans_.assign(silhouette.height(), {silhouette.width(), 0});
  for (const int lump : lumps) {
    silhouette.lump_runs().ForEach(silhouette.lumps()[lump], [&](const Run& run) {
      const Box box = Box{run.x0, run.y, run.x1, run.y + 1}.Grown(margin, silhouette.width(),
                                                                  silhouette.height());
      for (int y = box.y0; y < box.y1; ++y) {
        spans_[y] = {std::min(spans_[y].first, box.x0), std::max(spans_[y].second, box.x1)};
      }
    });
  }
  const int faintest = 255 * 0.3f * silhouette.core(),
            full = 2 * (255 * silhouette.core() - faintest);
  double total = 0, sx = 0, sy = 0, sxx = 0, sxy = 0, syy = 0;
  for (int y = 0; y < silhouette.height(); ++y) {
    const uint8_t* cover = silhouette.CoverRow(y);
    int64_t row = 0, row_x = 0, row_xx = 0;
    for (int x = spans_[y].first; x < spans_[y].second; ++x) {
      const int64_t weight = std::clamp(cover[x] - faintest, 0, full);
      row += weight, row_x += weight * x, row_xx += weight * x * x;
    }
    total += row, sx += row_x, sxx += row_xx;
    sy += row * y, sxy += row_x * y, syy += row * y * y;
  }
  const double x = sx / total, y = sy / total;
  body.centre = {static_cast<float>(x), static_cast<float>(y)};
  body.xx = sxx / total - x * x, body.xy = sxy / total - x * y, body.yy = syy / total - y * y;
  body.area = total / full;
}

// One end is the furthest from the thickest part. Rings about it cut the body into nodes, however
// it bends.
void Anatomist::TraceSpine(const Silhouette& silhouette, Body& body) const {
  Vec thickest;
  float total = 0;
  for (const Cell& cell : cells_) {
    const float weight = cell.depth * cell.depth * cell.depth;
    thickest += cell.at * weight, total += weight;
  }
  const auto furthest_from = [this](Vec from) {
    float most = -1;
    Vec furthest;
    for (const Cell& cell : cells_) {
      const float squared = (cell.at - from).Norm2();
      if (squared > most) most = squared, furthest = cell.at;
    }
    return furthest;
  };
  const Vec first = furthest_from(thickest * (1 / total)), last = furthest_from(first);
  const float rings_per_cell = (kNodes - 1) / std::max((last - first).Norm(), 1.0f);
  std::array<float, kNodes> weights{};
  Spine& spine = body.spine;
  spine.at.fill({});
  for (const Cell& cell : cells_) {
    const int ring = std::min<int>((cell.at - first).Norm() * rings_per_cell + 0.5f, kNodes - 1);
    const float weight = cell.depth * cell.depth;
    spine.at[ring] += cell.at * weight, weights[ring] += weight;
  }
  for (int i = 0; i < kNodes; ++i) {
    spine.at[i] = weights[i] > 0 ? spine.at[i] * (1 / weights[i])
                                 : first + (last - first) * (i / (kNodes - 1.0f));
    spine.radius[i] = std::max(silhouette.Depth(spine.at[i]), silhouette.peel());
  }
}

void Anatomist::FindEnds(const Silhouette& silhouette, const std::vector<const Spine*>& neighbours,
                         Body& body) const {
  const float window = std::min(plan_.head_widths * body.half_width, 0.8f * body.spine.Length());
  const EndGauge gauge(silhouette, neighbours, body.half_width, window);
  struct Signs {
    float width = 0, shade = 0, fringe = 0, whip = 0, spots = 0;
  } signs[2];
  for (Signs& sign : signs) {
    body.head = gauge.Measure(EndOf(body.spine, window));
    for (int node = 1; node <= 3; ++node) {
      sign.width += body.spine.radius[node] / (3 * body.half_width);
      sign.shade += silhouette.Cover(body.spine.at[node - 1]) / 3;
    }
    const float spots = plan_.clear_head && neighbours.empty() ? gauge.EyeSpots(body.head) : -1;
    sign.spots = spots >= 0;
    body.head.eyes = spots >= 0 ? spots : plan_.eye_widths * body.half_width;
    if (plan_.fringe != 0) sign.fringe = gauge.Fringe(body.head);
    if (plan_.whip != 0) sign.whip = gauge.Whip(body.head);
    body.Reverse();
  }
  const auto vote = [](float difference, float telling) {
    return std::clamp(difference / telling, -1.0f, 1.0f);
  };
  const auto& [front, back] = signs;
  const float certainty = kSpotOdds * (front.spots - back.spots) +
                          plan_.taper * vote(front.width - back.width, 0.25f) +
                          plan_.shade * vote(front.shade - back.shade, 0.25f) +
                          plan_.fringe * vote(back.fringe - front.fringe, 0.2f) +
                          plan_.whip * vote(back.whip - front.whip, 0.25f);
  const float seen = body.head.weight > 0 && body.tail.weight > 0 ? 1 : 0.3f;
  body.certainty = seen * std::clamp(certainty, -kMostCertainty, kMostCertainty);
  if (body.certainty < 0) body.Reverse();
}

}  // namespace flydra
