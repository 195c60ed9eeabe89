// How each tile of a frame is seen from one eye, through the walls of a tank.
//
// Solving for every pixel's ray is slow in a software rasteriser. So where a block of tiles is
// surely seen through one wall, a polynomial takes the solution's place, if it agrees with it. A
// block where it does not is split, and what is left is solved pixel by pixel.
#pragma once

#include <optional>
#include <vector>

#include "cube_layout.h"
#include "glass.h"

namespace freemovr {

/// How far along a wall's normal points seem to be moved. The warp reads it as six vectors.
struct Fit {
  std::array<float, 4> normal;
  /// A factor and an offset that make x of the squared reach, and two that make y of the depth.
  /// For a screen that is parallel to the wall those two are zero, and x is of the whole distance.
  std::array<float, 4> scales;
  /// By the power of x. The second are multiplied by y, and the third by its square.
  std::array<float, 8> level;
  std::array<float, 4> slope, curve;

  bool Parallel() const { return scales[2] == 0; }
};

struct TileSight {
  static constexpr int kStraight = -1, kSolved = -2;
  /// One of those, or its place among the fits.
  int way = kStraight;
  /// From the eye. Each holds the directions through one wall, or none.
  std::vector<Box> directions;
};

class Bending {
 public:
  explicit Bending(const Glass& glass);

  bool Empty() const { return walls_.empty(); }
  /// Starts again. Tiles are numbered in the order in which they are added.
  void Clear() { blocks_.clear(); }
  void AddTile(const Rect& area_px, const std::vector<Point>& points_m);
  /// After the last tile.
  void Gather();

  /// Depends on the eye and the tiles alone, so that a frame can be drawn again exactly.
  void Look(const Point& eye_m);
  const std::vector<TileSight>& sights() const { return sights_; }
  const std::vector<Fit>& fits() const { return fits_; }

 private:
  struct Block {
    Rect area_px;  // of its first tile
    Box points_m;
    std::vector<Box> by_wall_m;  // in each wall's own coordinates
    std::vector<int> parts;      // none for a tile
  };
  struct Passage;

  int Join(const std::vector<int>& tiles);
  std::vector<Passage> Passages(const Block& block, bool& straight) const;
  void Visit(int block);
  void Settle(int block, int way, int wall);

  std::vector<Wall> walls_;
  std::vector<Block> blocks_;  // the tiles come first, and the whole frame last
  Point eye_m_{};
  std::vector<Wall::Vector> eyes_m_;  // in each wall's own coordinates
  std::vector<TileSight> sights_;
  std::vector<Fit> fits_;
};

}  // namespace freemovr
