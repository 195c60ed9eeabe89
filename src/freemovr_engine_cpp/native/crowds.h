// Many things from one table. Each face of the cube draws only the rows that it can see.
#pragma once

#include <vector>

#include "node.h"

namespace osg {
class Group;
}

namespace freemovr {

/// Position, quaternion x y z w, scale, colour, free values: vertex attributes 10 to 14.
inline constexpr int kInstanceColumns = 3 + 4 + 3 + 4 + 4;
/// Position, radius (in metres, or the tangent of its angle), colour.
inline constexpr int kDotColumns = 3 + 1 + 4;

class Crowd {
 public:
  void Set(Rows table) { rows_.assign(table.data, table.data + table.rows * columns_); }

 protected:
  explicit Crowd(int columns) : columns_(columns) {}
  ~Crowd() = default;

  int columns_;
  std::vector<float> rows_;
  mutable std::vector<float> seen_;
};

Crowd* MakeInstances(osg::Geometry& mesh, float reach_m);

/// Draws `coarse` in place of `mesh` wherever a unit of their length spans at most `max_px`. Add
/// the coarsest first.
void AddStandIn(osg::Geometry& mesh, osg::Geometry& coarse, float max_px);

/// A dot is a triangle in the view's frame, square to the line of sight. Its vertex attributes
/// are 0 (position), 10 (offset from the centre, in radii) and 11 (colour).
Crowd* MakeDots(osg::Group& parent, bool angular);

/// Dots whose rows are in an OpenGL buffer, and never on the host. Its program makes the triangles,
/// from `samplerBuffer fvr_dots` and `vec3 fvr_sizing`: radians a pixel, scale, and 1 if angular.
class BufferDots : public Node {
 public:
  BufferDots();
  void Show(unsigned buffer, int count, bool angular);

 private:
  struct Drawable;
  Drawable* drawable_;  // the scene graph owns it
};

}  // namespace freemovr
