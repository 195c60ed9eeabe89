// Iterated closest points (Besl and McKay, 1992), both ways round: the lump's rim pulls the nearest
// spine's outline to it, and an outline that overhangs the lump is pulled back. Where animals
// overlap neither pulls, so each is placed by the part of it that shows.
#include "huddle.h"

namespace flydra {
namespace {

constexpr int kRounds = 7, kRimCells = 130;
constexpr int kSegments = kNodes - 1, kPivot = kNodes / 2, kUnknowns = 2 + kSegments;
// How firmly a spine keeps to where it was expected, against one cell of rim pulling by one cell.
constexpr float kStayPut = 0.02f, kKeepAngle = 0.03f;

constexpr int kHeadNodes = 3;

float HalfWidth(const Spine& spine) {
  return *std::max_element(spine.radius.begin(), spine.radius.end());
}

// The normal equations for a spine's position and the angles of its segments.
class Posture {
 public:
  explicit Posture(const Spine& spine) : expected_at_(spine.at[kPivot]) {
    for (int i = 0; i < kSegments; ++i) {
      const Vec step = spine.at[i + 1] - spine.at[i];
      lengths_[i] = step.Norm();
      const float angle = step.Angle();
      angles_[i] = expected_[i] =
          i ? angles_[i - 1] + std::remainder(angle - angles_[i - 1], 2 * M_PI) : angle;
    }
  }

  void Begin() { normal_ = {}, pull_ = {}; }

  // Wishes a point of the spine to move by `distance` along a unit direction.
  void Pull(const Spine& spine, int segment, float along, Vec direction, float distance,
            float weight) {
    std::array<float, kUnknowns> row{direction.x, direction.y};
    const auto lever = [&](int i) {
      return (spine.at[i + 1] - spine.at[i]).Across().Dot(direction);
    };
    for (int i = kPivot; i <= segment; ++i) row[2 + i] = lever(i) * (i == segment ? along : 1);
    for (int i = segment; i < kPivot; ++i) row[2 + i] = -lever(i) * (i == segment ? 1 - along : 1);
    for (int i = 0; i < kUnknowns; ++i) {
      if (row[i] == 0) continue;
      pull_[i] += weight * row[i] * distance;
      for (int j = 0; j < kUnknowns; ++j) normal_[i][j] += weight * row[i] * row[j];
    }
  }

  void Move(Spine& spine, float stiffness) {
    const Vec strayed = spine.at[kPivot] - expected_at_;
    normal_[0][0] += kStayPut, pull_[0] -= kStayPut * strayed.x;
    normal_[1][1] += kStayPut, pull_[1] -= kStayPut * strayed.y;
    const float span = spine.Length() / kSegments, keep = kKeepAngle * span * span;
    for (int i = 0, u = 2; i < kSegments; ++i, ++u) {
      normal_[u][u] += keep, pull_[u] -= keep * (angles_[i] - expected_[i]);
      if (i == 0) continue;
      // A body bends where it is thin, but not in its head.
      const float girth = i < kHeadNodes ? 1 : spine.radius[i] / HalfWidth(spine);
      const float straight = stiffness * span * span * girth * girth * girth;
      const float bend = angles_[i] - angles_[i - 1];
      normal_[u][u] += straight, normal_[u - 1][u - 1] += straight;
      normal_[u][u - 1] -= straight, normal_[u - 1][u] -= straight;
      pull_[u] -= straight * bend, pull_[u - 1] += straight * bend;
    }
    Solve();
    spine.at[kPivot] += {pull_[0], pull_[1]};
    for (int i = 0; i < kSegments; ++i) angles_[i] += std::clamp(pull_[2 + i], -0.4f, 0.4f);
    const auto step = [this](int i) { return Vec::Towards(angles_[i]) * lengths_[i]; };
    for (int i = kPivot; i < kSegments; ++i) spine.at[i + 1] = spine.at[i] + step(i);
    for (int i = kPivot - 1; i >= 0; --i) spine.at[i] = spine.at[i + 1] - step(i);
  }

 private:
  // Gauss's elimination, which needs no pivoting as the matrix is positive definite.
  void Solve() {
    for (int i = 0; i < kUnknowns; ++i) {
      for (int below = i + 1; below < kUnknowns; ++below) {
        const float factor = normal_[below][i] / normal_[i][i];
        for (int j = i; j < kUnknowns; ++j) normal_[below][j] -= factor * normal_[i][j];
        pull_[below] -= factor * pull_[i];
      }
    }
    for (int i = kUnknowns - 1; i >= 0; --i) {
      for (int j = i + 1; j < kUnknowns; ++j) pull_[i] -= normal_[i][j] * pull_[j];
      pull_[i] /= normal_[i][i];
    }
  }

  Vec expected_at_;
  std::array<float, kSegments> lengths_, angles_, expected_;
  std::array<std::array<float, kUnknowns>, kUnknowns> normal_;
  std::array<float, kUnknowns> pull_;
};

}  // namespace

void Huddle::Load(const Silhouette& silhouette, const std::vector<int>& lumps) {
  silhouette_ = &silhouette;
  rim_.clear();
  for (const int lump : lumps) {
    silhouette.lump_runs().ForEach(silhouette.lumps()[lump], [&](const Run& run) {
      for (int x = run.x0; x < run.x1; ++x) {
        const float depth = silhouette.Depth(x, run.y);
        if (depth > silhouette.peel() + 1) continue;
        rim_.push_back({{static_cast<float>(x), static_cast<float>(run.y)}, depth});
      }
    });
  }
  // Thinned by the golden ratio, which favours neither side of a row.
  const float keep = static_cast<float>(kRimCells) / std::max<size_t>(rim_.size(), 1);
  float phase = 0;
  rim_.erase(std::remove_if(rim_.begin(), rim_.end(),
                            [&](const RimCell&) {
                              phase += phase > 0.381966f ? -0.381966f : 0.618034f;
                              return phase >= keep;
                            }),
             rim_.end());
}

// Visits each node that is not as deep in the lump as it is wide, with the way further in.
template <class Visit>
void Huddle::ForEachOverhang(const Spine& spine, Visit visit) const {
  for (int node = 0; node < kNodes; ++node) {
    const Vec at = spine.at[node];
    const float depth = silhouette_->Depth(at);
    if (depth > spine.radius[node] - 0.5f) continue;
    if (depth > 1) {
      const Vec uphill{silhouette_->Depth(at + Vec{1, 0}) - silhouette_->Depth(at - Vec{1, 0}),
                       silhouette_->Depth(at + Vec{0, 1}) - silhouette_->Depth(at - Vec{0, 1})};
      visit(node, uphill * 0.5f, spine.radius[node] - 0.5f - depth);
    } else if (!silhouette_->AtBorder(at)) {
      const RimCell& nearest =
          *std::min_element(rim_.begin(), rim_.end(), [at](const RimCell& a, const RimCell& b) {
            return (a.at - at).Norm2() < (b.at - at).Norm2();
          });
      visit(node, (nearest.at - at).Unit(),
            (nearest.at - at).Norm() + spine.radius[node] - nearest.depth);
    }
  }
}

float Huddle::Fit(std::vector<Spine>& spines) {
  std::vector<Posture> postures(spines.begin(), spines.end());
  float half_width = 0;
  for (const Spine& spine : spines) half_width += HalfWidth(spine) / spines.size();
  for (int round = 0; round < kRounds && !rim_.empty(); ++round) {
    // Far cells count at first, to catch an animal that has darted, and less and less after.
    const float slack = 0.5f + half_width * std::max(1.5f - 0.3f * round, 0.2f);
    const auto trust = [slack](float miss) { return 1 / (1 + miss * miss / (slack * slack)); };
    for (Posture& posture : postures) posture.Begin();
    for (const RimCell& cell : rim_) {
      Spine::Nearest nearest{INFINITY, 0, 0, {}};
      size_t owner = 0;
      for (size_t i = 0; i < spines.size(); ++i) {
        const Spine::Nearest theirs = spines[i].NearestTo(cell.at);
        if (theirs.distance < nearest.distance) nearest = theirs, owner = i;
      }
      const float miss = nearest.distance + cell.depth;
      postures[owner].Pull(spines[owner], nearest.segment, nearest.along, nearest.offset.Unit(),
                           miss, trust(miss));
    }
    for (size_t i = 0; i < spines.size(); ++i) {
      ForEachOverhang(spines[i], [&](int node, Vec inwards, float miss) {
        const int segment = std::min(node, kSegments - 1);
        postures[i].Pull(spines[i], segment, node - segment, inwards, miss, 3 * trust(miss));
      });
      postures[i].Move(spines[i], stiffness_);
    }
  }
  return Judge(spines, 1 + 0.3f * half_width);
}

float Huddle::Judge(const std::vector<Spine>& spines, float slack) {
  needs_.assign(spines.size(), 0);
  if (rim_.empty()) return 1;
  float fault = 0;
  for (const RimCell& cell : rim_) {
    int owners = 0, owner = 0;
    for (size_t i = 0; i < spines.size(); ++i) {
      if (spines[i].NearestTo(cell.at).distance + cell.depth < slack) ++owners, owner = i;
    }
    if (owners == 0) fault += 1.0f / rim_.size();
    if (owners == 1) needs_[owner] += 1.0f / rim_.size();
  }
  for (const Spine& spine : spines) {
    ForEachOverhang(spine, [&](int, Vec, float miss) {
      fault += (miss > slack) / static_cast<float>(kNodes * spines.size());
    });
  }
  return fault;
}

std::pair<Vec, Vec> Huddle::Leftover(const std::vector<Spine>& spines) const {
  Vec sum, furthest;
  float total = 1e-6f, most = -INFINITY;
  for (const RimCell& cell : rim_) {
    float distance = INFINITY;
    for (const Spine& spine : spines) {
      distance = std::min(distance, spine.NearestTo(cell.at).distance + cell.depth);
    }
    if (distance > most) most = distance, furthest = cell.at;
    if (distance > 2) sum += cell.at, ++total;
  }
  return {sum * (1 / total), furthest};
}

}  // namespace flydra
