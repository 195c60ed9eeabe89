#include "crowds.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <osg/Geometry>
#include <osg/Group>
#include <osg/MatrixTransform>
#include <osg/State>

#include "bounds.h"
#include "gl.h"

namespace freemovr {
namespace {

/// What the face being drawn can see.
class View {
 public:
  explicit View(const osg::State& state) : view_from_node_(state.getModelViewMatrix()) {
    const osg::Matrix& p = state.getProjectionMatrix();
    sides_ = {osg::Vec3(p(0, 0), 0, p(2, 0) - 1), osg::Vec3(-p(0, 0), 0, -p(2, 0) - 1),
              osg::Vec3(0, p(1, 1), p(2, 1) - 1), osg::Vec3(0, -p(1, 1), -p(2, 1) - 1)};
    for (osg::Vec3& side : sides_) side.normalize();
    const osg::Vec3d scale = view_from_node_.getScale();
    largest_scale = std::max({scale.x(), scale.y(), scale.z()});
    pixel_rad = 2 / (p(0, 0) * state.getCurrentViewport()->width());
  }

  osg::Vec3 Locate(const float* point) const {
    const auto along = [&](int axis) {
      return float(point[0] * view_from_node_(0, axis) + point[1] * view_from_node_(1, axis) +
                   point[2] * view_from_node_(2, axis) + view_from_node_(3, axis));
    };
    return {along(0), along(1), along(2)};
  }

  bool Sees(const osg::Vec3& centre, float radius) const {
    return std::min(std::min(sides_[0] * centre, sides_[1] * centre),
                    std::min(sides_[2] * centre, sides_[3] * centre)) >= -radius;
  }

  float largest_scale, pixel_rad;  // the pixel is the one at the face's centre

 private:
  osg::Matrixd view_from_node_;
  std::array<osg::Vec3, 4> sides_;
};

/// Feeds interleaved rows to vertex attributes while it lives.
class Attributes {
 public:
  struct Column {
    int location, size;
  };

  Attributes(osg::State& state, const float* data, std::initializer_list<Column> columns,
             int divisor)
      : columns_(columns) {
    int stride = 0;
    for (Column column : columns_) stride += column.size * sizeof(float);
    state.unbindVertexBufferObject();
    for (Column column : columns_) {
      glVertexAttribPointer(column.location, column.size, GL_FLOAT, GL_FALSE, stride, data);
      glVertexAttribDivisor(column.location, divisor);
      glEnableVertexAttribArray(column.location);
      data += column.size;
    }
  }

  ~Attributes() {
    for (Column column : columns_) {
      glDisableVertexAttribArray(column.location);
      glVertexAttribDivisor(column.location, 0);
    }
  }

 private:
  std::vector<Column> columns_;
};

class Instances : public osg::Drawable::DrawCallback, public Crowd {
 public:
  Instances(osg::Geometry& mesh, float reach_m)
      : Crowd(kInstanceColumns), mesh_(mesh), unbounded_(std::isinf(reach_m)) {}

  void drawImplementation(osg::RenderInfo& info, const osg::Drawable*) const override {
    const View view(*info.getState());
    const osg::BoundingBox& box = mesh_.getBoundingBox();
    const float radius = (box.center().length() + box.radius()) * view.largest_scale;
    seen_.clear();
    for (size_t at = 0; at < rows_.size(); at += kInstanceColumns) {
      const float* row = &rows_[at];
      const float scale = std::max({std::abs(row[7]), std::abs(row[8]), std::abs(row[9])});
      if (unbounded_ || view.Sees(view.Locate(row), radius * scale)) {
        seen_.insert(seen_.end(), row, row + kInstanceColumns);
      }
    }
    if (seen_.empty()) return;
    const Attributes attributes(*info.getState(), seen_.data(),
                                {{10, 3}, {11, 4}, {12, 3}, {13, 4}, {14, 4}}, 1);
    mesh_.getPrimitiveSet(0)->setNumInstances(seen_.size() / kInstanceColumns);
    mesh_.drawImplementation(info);
  }

 private:
  osg::Geometry& mesh_;
  bool unbounded_;
};

struct StandIns : osg::Drawable::DrawCallback {
  StandIns() { setName(kOwnProgram); }

  void drawImplementation(osg::RenderInfo& info, const osg::Drawable* mesh) const override {
    // By distance and not by depth, so that faces agree about what lies on their seam.
    const View view(*info.getState());
    const float to_centre = info.getState()->getModelViewMatrix().getTrans().length();
    const float pixel = view.pixel_rad * (to_centre - view.largest_scale);  // on the near side
    for (const auto& [coarse, max_px] : meshes) {
      if (view.largest_scale <= max_px * pixel) return coarse->drawImplementation(info);
    }
    mesh->drawImplementation(info);
  }

  std::vector<std::pair<osg::ref_ptr<osg::Geometry>, float>> meshes;
};

class Dots : public osg::Drawable, public Crowd {
 public:
  explicit Dots(bool angular) : Crowd(kDotColumns), angular_(angular) {
    setSupportsDisplayList(false);
    setCullingActive(false);
  }

  void drawImplementation(osg::RenderInfo& info) const override {
    osg::State& state = *info.getState();
    const View view(state);
    seen_.clear();
    for (size_t at = 0; at < rows_.size(); at += kDotColumns) AddTriangle(view, &rows_[at]);
    if (seen_.empty()) return;
    state.disableAllVertexArrays();
    const Attributes attributes(state, seen_.data(), {{0, 3}, {10, 2}, {11, 4}}, 0);
    glDrawArrays(GL_TRIANGLES, 0, seen_.size() / 9);
  }

 private:
  // Its twin is the vertex shader of BUFFER_DOT_SOURCES, in display_server/shading.py.
  void AddTriangle(const View& view, const float* row) const {
    const osg::Vec3 centre = view.Locate(row);
    const float distance = centre.length();
    float radius = row[3] * (angular_ ? distance : view.largest_scale);
    if (!view.Sees(centre, radius + 2 * view.pixel_rad * distance)) return;
    if (radius <= 0 || (!angular_ && radius >= distance)) return;
    if (!angular_)
      radius /= std::sqrt(1 - radius * radius / (distance * distance));  // a ball's rim

    // A dot is never drawn under a pixel in radius, where it would twinkle: it is dimmed instead.
    // The second term takes back the light that the soft edge adds.
    const float cosine = std::max(-centre.z() / distance, 0.5f);
    const float pixel = view.pixel_rad * distance * cosine;
    const float drawn = std::max(radius, pixel);
    const float spread = drawn < 2 * pixel ? pixel * pixel * cosine / 12 : 0;
    const float alpha = row[7] * radius * radius / (drawn * drawn + spread);

    const osg::Vec3 ahead = centre / distance;
    osg::Vec3 right = ahead ^ (std::abs(ahead.y()) < 0.9f ? osg::Y_AXIS : osg::X_AXIS);
    right.normalize();
    const osg::Vec3 up = right ^ ahead;
    const float reach = 1 + 0.6f * pixel / drawn;
    for (osg::Vec2 corner : {osg::Vec2(0, 2), {-1.73206f, -1}, {1.73206f, -1}}) {
      corner *= reach;
      const osg::Vec3 vertex = centre + (right * corner.x() + up * corner.y()) * drawn;
      seen_.insert(seen_.end(), {vertex.x(), vertex.y(), vertex.z(), corner.x(), corner.y(), row[4],
                                 row[5], row[6], alpha});
    }
  }

  bool angular_;
};

}  // namespace

struct BufferDots::Drawable : osg::Drawable {
  void drawImplementation(osg::RenderInfo& info) const override {
    GLint program, unit_before;
    glGetIntegerv(GL_CURRENT_PROGRAM, &program);
    if (!count || !program) return;
    const View view(*info.getState());
    glUniform1i(glGetUniformLocation(program, "fvr_dots"), kTableUnit);
    glUniform3f(glGetUniformLocation(program, "fvr_sizing"), view.pixel_rad, view.largest_scale,
                angular);
    // Read as a texture, since cards draw a million instances of three vertices slowly.
    GLuint texture;
    glGenTextures(1, &texture);
    glGetIntegerv(GL_ACTIVE_TEXTURE, &unit_before);
    glActiveTexture(GL_TEXTURE0 + kTableUnit);
    glBindTexture(GL_TEXTURE_BUFFER, texture);
    glTexBuffer(GL_TEXTURE_BUFFER, GL_RGBA32F, buffer);
    glActiveTexture(unit_before);
    info.getState()->disableAllVertexArrays();
    glDrawArrays(GL_TRIANGLES, 0, 3 * count);
    glDeleteTextures(1, &texture);
  }

  GLuint buffer = 0;
  int count = 0;
  bool angular = false;
};

BufferDots::BufferDots() : drawable_(new Drawable) {
  drawable_->setSupportsDisplayList(false);
  drawable_->setCullingActive(false);
  get()->addChild(drawable_);
}

void BufferDots::Show(unsigned buffer, int count, bool angular) {
  drawable_->buffer = buffer;
  drawable_->count = count;
  drawable_->angular = angular;
}

Crowd* MakeInstances(osg::Geometry& mesh, float reach_m) {
  auto* instances = new Instances(mesh, reach_m);
  mesh.setDrawCallback(instances);
  mesh.setCullingActive(false);
  return instances;
}

void AddStandIn(osg::Geometry& mesh, osg::Geometry& coarse, float max_px) {
  if (!mesh.getDrawCallback()) mesh.setDrawCallback(new StandIns);
  dynamic_cast<StandIns&>(*mesh.getDrawCallback()).meshes.emplace_back(&coarse, max_px);
  osg::BoundingBox both = mesh.getBoundingBox();
  both.expandBy(coarse.getBoundingBox());
  mesh.setInitialBound(both);
}

Crowd* MakeDots(osg::Group& parent, bool angular) {
  auto* dots = new Dots(angular);
  parent.addChild(dots);
  return dots;
}

}  // namespace freemovr
