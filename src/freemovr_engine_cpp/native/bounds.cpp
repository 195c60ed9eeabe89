#include "bounds.h"

#include <cmath>
#include <osg/Geode>
#include <osg/LightSource>
#include <osg/MatrixTransform>
#include <osg/PositionAttitudeTransform>
#include <osg/Sequence>
#include <osg/ShapeDrawable>
#include <osg/Switch>
#include <typeinfo>

namespace freemovr {
namespace {

// With more, comparing each with each tile of the screen costs more than it saves.
constexpr size_t kMaxBoxes = 100;

template <typename... Kinds>
bool IsExactly(const osg::Node& node) {
  return ((typeid(node) == typeid(Kinds)) || ...);
}

bool IsPlain(const osg::Node& node) {
  if (const osg::StateSet* state = node.getStateSet()) {
    const osg::StateAttribute* program = state->getAttribute(osg::StateAttribute::PROGRAM);
    if ((program && program->getName() != kOwnProgram) ||
        state->getAttribute(osg::StateAttribute::POLYGONMODE) ||
        state->getAttribute(osg::StateAttribute::VERTEXPROGRAM)) {
      return false;
    }
  }
  const osg::Transform* transform = node.asTransform();
  return !node.getCullCallback() &&
         !(transform && transform->getReferenceFrame() != osg::Transform::RELATIVE_RF) &&
         IsExactly<osg::MatrixTransform, osg::Geometry, osg::Group, osg::Geode, osg::ShapeDrawable,
                   osg::PositionAttitudeTransform, osg::Switch, osg::Sequence, osg::LightSource>(
             node);
}

bool StaysInItsBox(const osg::Geometry& mesh) {
  for (const auto& primitives : mesh.getPrimitiveSetList()) {
    if (primitives->getMode() < GL_TRIANGLES || primitives->getMode() > GL_POLYGON) return false;
  }
  const osg::Drawable::DrawCallback* draw = mesh.getDrawCallback();
  return mesh.getCullingActive() && (!draw || draw->getName() == kOwnProgram) &&
         !mesh.getComputeBoundingBoxCallback();
}

struct Collector : osg::NodeVisitor {
  explicit Collector(const osg::Matrixd& cube_from_world)
      : osg::NodeVisitor(TRAVERSE_ACTIVE_CHILDREN), cube_from_node(cube_from_world) {}

  void apply(osg::Node& node) override {
    certain = certain && boxes.size() <= kMaxBoxes && IsPlain(node);
    if (!certain) return;
    if (const osg::Geometry* mesh = node.asGeometry()) return Add(*mesh);
    const osg::Matrixd outer = cube_from_node;
    if (node.asTransform()) node.asTransform()->computeLocalToWorldMatrix(cube_from_node, this);
    traverse(node);
    cube_from_node = outer;
  }

  void Add(const osg::Geometry& mesh) {
    const osg::BoundingBox& own = mesh.getBoundingBox();
    const osg::Matrixd& m = cube_from_node;
    certain = StaysInItsBox(mesh) && own.valid() && !m(0, 3) && !m(1, 3) && !m(2, 3);
    Box& box = boxes.emplace_back();
    for (int corner = 0; corner < 8; ++corner) {
      const osg::Vec3f point = osg::Vec3d(own.corner(corner)) * m;
      certain = certain && std::isfinite(point.length2());
      box.Add(point.ptr());
    }
    // OpenGL transforms vertices in single precision.
    const float rounding = 1e-6 * m.getTrans().length();
    for (int axis = 0; axis < 3; ++axis) box.lower[axis] -= rounding, box.upper[axis] += rounding;
  }

  osg::Matrixd cube_from_node;
  std::vector<Box> boxes;
  bool certain = true;
};

}  // namespace

std::optional<std::vector<Box>> BoundsOf(osg::Node& scene, const osg::Matrixd& cube_from_world) {
  Collector collector(cube_from_world);
  scene.accept(collector);
  if (!collector.certain) return std::nullopt;
  return std::move(collector.boxes);
}

}  // namespace freemovr
