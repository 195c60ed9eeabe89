// The scene graph as Python builds it. Nothing here needs an OpenGL context.
#pragma once

#include <array>
#include <cstdint>
#include <osg/ref_ptr>
#include <string>
#include <vector>

namespace osg {
class Drawable;
class Geometry;
class Light;
class MatrixTransform;
class Program;
class Texture2D;
}  // namespace osg

namespace freemovr {

class Crowd;

/// Scales, then turns, then moves.
struct Placement {
  std::array<double, 3> position_m;
  std::array<double, 4> orientation_xyzw;
  std::array<double, 3> scale;

  void ApplyTo(osg::MatrixTransform& transform) const;
};

/// A table of floats that the caller owns. `rows` is 0 for one that is absent.
struct Rows {
  const float* data;
  size_t rows;
};

class Texture {
 public:
  /// `wraps` are OpenGL's modes, for u and for v.
  Texture(bool smooth, std::array<int, 2> wraps, bool srgb, float anisotropy);
  ~Texture();
  /// Row 0 is on top, at v = 1.
  void SetImage(const uint8_t* rgba, int width, int height);
  osg::Texture2D* get() const { return texture_.get(); }

 private:
  osg::ref_ptr<osg::Texture2D> texture_;
};

class Program {
 public:
  Program(const std::string& vertex, const std::string& fragment);
  ~Program();
  osg::Program* get() const { return program_.get(); }

 private:
  osg::ref_ptr<osg::Program> program_;
};

/// When a node is drawn, and how it meets what is there.
enum class Layer {
  kSolid,
  kBlended,  // after solids, furthest first
  kDots,     // as kBlended, hiding nothing
  kSky,      // first, in the order added, with no depth
};

class Node {
 public:
  /// Model files bring lights of their own, numbered from 0.
  static constexpr int kFirstLight = 4;

  Node();
  virtual ~Node();

  void Add(const Node& child);
  void Place(const Placement& placement);
  void SetVisible(bool visible);
  void SetLayer(Layer layer);
  void SetProgram(const Program& program);
  /// A float, vector or matrix (column by column), by the number of values.
  void SetUniform(const std::string& name, const std::vector<float>& values);
  void SetTexture(const std::string& name, int unit, const Texture& texture);

  /// Rows of 3, 3, 2 and 4 floats. `reach_m` is how far a shader moves vertices; it may be inf.
  void SetMesh(Rows vertices_m, Rows normals, Rows uv, Rows colours,
               const std::vector<uint32_t>& corners, float reach_m);
  void SetVertices(Rows vertices_m, Rows normals);
  /// Draws the other node's mesh here too, with no copy.
  void ShareMesh(const Node& owner);
  /// See crowds.h.
  void AddStandIn(const Node& coarse, float max_px);
  /// Draws the mesh once for each row. See crowds.h for the columns.
  void SetInstances(Rows instances);
  void SetDots(Rows dots, bool angular);

  /// `place` has w = 0 for a direction towards the light, or w = 1 for its position.
  void SetLight(int index, const std::array<float, 4>& place, const std::array<float, 3>& colour);
  /// For a scene's root.
  void SetLighting(int lights, const std::array<float, 3>& ambient);

  osg::MatrixTransform* get() const { return transform_.get(); }

 private:
  osg::ref_ptr<osg::MatrixTransform> transform_;
  osg::ref_ptr<osg::Geometry> mesh_;
  osg::ref_ptr<osg::Light> light_;
  Crowd* crowd_ = nullptr;  // the scene graph owns it
  float reach_m_ = 0;
};

}  // namespace freemovr
