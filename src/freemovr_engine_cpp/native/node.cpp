#include "node.h"

#include <cmath>
#include <cstring>
#include <osg/Depth>
#include <osg/Geometry>
#include <osg/LightModel>
#include <osg/LightSource>
#include <osg/MatrixTransform>
#include <osg/Program>
#include <osg/Texture2D>

#include "bounds.h"
#include "crowds.h"
#include "errors.h"

namespace freemovr {
namespace {

template <typename Array>
Array* ToArray(Rows table) {
  if (!table.rows) return nullptr;
  auto* array =
      new Array(table.rows, reinterpret_cast<const typename Array::ElementDataType*>(table.data));
  array->setBinding(osg::Array::BIND_PER_VERTEX);
  return array;
}

void Overwrite(osg::Array* array, Rows table) {
  if (!array || array->getNumElements() != table.rows) {
    throw InputError("A mesh must keep its number of vertices.");
  }
  std::memcpy(const_cast<void*>(array->getDataPointer()), table.data, array->getTotalDataSize());
  array->dirty();
}

struct PaddedBounds : osg::Drawable::ComputeBoundingBoxCallback {
  explicit PaddedBounds(float reach_m) : padding(reach_m, reach_m, reach_m) {}
  osg::BoundingBox computeBound(const osg::Drawable& drawable) const override {
    const osg::BoundingBox box = drawable.computeBoundingBox();
    return {box._min - padding, box._max + padding};
  }
  osg::Vec3 padding;
};

osg::Uniform::Type UniformType(size_t count) {
  switch (count) {
    case 1:
      return osg::Uniform::FLOAT;
    case 2:
      return osg::Uniform::FLOAT_VEC2;
    case 3:
      return osg::Uniform::FLOAT_VEC3;
    case 4:
      return osg::Uniform::FLOAT_VEC4;
    case 9:
      return osg::Uniform::FLOAT_MAT3;
    case 16:
      return osg::Uniform::FLOAT_MAT4;
  }
  throw InputError("A uniform holds 1, 2, 3, 4, 9 or 16 numbers.");
}

}  // namespace

void Placement::ApplyTo(osg::MatrixTransform& transform) const {
  const auto [x, y, z, w] = orientation_xyzw;
  osg::Matrixd matrix = osg::Matrixd::rotate(osg::Quat(x, y, z, w));
  matrix.preMultScale(osg::Vec3d(scale[0], scale[1], scale[2]));
  matrix.setTrans(position_m[0], position_m[1], position_m[2]);
  transform.setMatrix(matrix);
}

Texture::Texture(bool smooth, std::array<int, 2> wraps, bool srgb, float anisotropy)
    : texture_(new osg::Texture2D) {
  using T = osg::Texture;
  texture_->setFilter(T::MIN_FILTER, smooth ? T::LINEAR_MIPMAP_LINEAR : T::NEAREST);
  texture_->setFilter(T::MAG_FILTER, smooth ? T::LINEAR : T::NEAREST);
  texture_->setWrap(T::WRAP_S, static_cast<T::WrapMode>(wraps[0]));
  texture_->setWrap(T::WRAP_T, static_cast<T::WrapMode>(wraps[1]));
  texture_->setMaxAnisotropy(smooth ? anisotropy : 1);
  texture_->setResizeNonPowerOfTwoHint(false);
  texture_->setInternalFormat(srgb ? GL_SRGB8_ALPHA8 : GL_RGBA8);
}

Texture::~Texture() = default;

void Texture::SetImage(const uint8_t* rgba, int width, int height) {
  osg::Image* image = texture_->getImage();
  if (!image || image->s() != width || image->t() != height) {
    image = new osg::Image;
    image->allocateImage(width, height, 1, GL_RGBA, GL_UNSIGNED_BYTE);
    texture_->setImage(image);
    texture_->dirtyTextureObject();
  }
  const size_t row_bytes = size_t{4} * width;
  for (int row = 0; row < height; ++row) {
    std::memcpy(image->data(0, height - 1 - row), rgba + row * row_bytes, row_bytes);
  }
  image->dirty();
}

Program::Program(const std::string& vertex, const std::string& fragment)
    : program_(new osg::Program) {
  program_->setName(kOwnProgram);
  program_->addShader(new osg::Shader(osg::Shader::VERTEX, vertex));
  program_->addShader(new osg::Shader(osg::Shader::FRAGMENT, fragment));
}

Program::~Program() = default;

Node::Node() : transform_(new osg::MatrixTransform) {}

Node::~Node() = default;

void Node::Add(const Node& child) { transform_->addChild(child.get()); }

void Node::Place(const Placement& placement) { placement.ApplyTo(*transform_); }

void Node::SetVisible(bool visible) { transform_->setNodeMask(visible ? ~0u : 0u); }

void Node::SetLayer(Layer layer) {
  osg::StateSet& state = *transform_->getOrCreateStateSet();
  state.setMode(GL_BLEND, layer != Layer::kSolid);
  state.setMode(GL_DEPTH_TEST, layer != Layer::kSky);
  if (layer == Layer::kDots) state.setAttribute(new osg::Depth(osg::Depth::LEQUAL, 0, 1, false));
  if (layer == Layer::kSky) {
    state.setRenderBinDetails(-100, "TraversalOrderBin");
  } else if (layer == Layer::kSolid) {
    state.setRenderBinToInherit();
  } else {
    state.setRenderBinDetails(10, "DepthSortedBin");
  }
}

void Node::SetProgram(const Program& program) {
  transform_->getOrCreateStateSet()->setAttribute(program.get());
}

void Node::SetUniform(const std::string& name, const std::vector<float>& values) {
  osg::Uniform* uniform =
      transform_->getOrCreateStateSet()->getOrCreateUniform(name, UniformType(values.size()));
  if (uniform->getType() != UniformType(values.size())) {
    throw InputError("The uniform " + name + " must keep its size.");
  }
  std::copy(values.begin(), values.end(), uniform->getFloatArray()->begin());
  uniform->dirty();
}

void Node::SetTexture(const std::string& name, int unit, const Texture& texture) {
  osg::StateSet& state = *transform_->getOrCreateStateSet();
  state.setTextureAttribute(unit, texture.get());
  state.getOrCreateUniform(name, osg::Uniform::SAMPLER_2D)->set(unit);
}

void Node::SetMesh(Rows vertices_m, Rows normals, Rows uv, Rows colours,
                   const std::vector<uint32_t>& corners, float reach_m) {
  for (uint32_t corner : corners) {
    if (corner >= vertices_m.rows) throw InputError("A triangle names a vertex that is absent.");
  }
  for (Rows table : {normals, uv, colours}) {
    if (table.rows && table.rows != vertices_m.rows) throw InputError("Give one row a vertex.");
  }
  mesh_ = new osg::Geometry;
  mesh_->setUseDisplayList(false);
  mesh_->setUseVertexBufferObjects(true);
  mesh_->setVertexArray(ToArray<osg::Vec3Array>(vertices_m));
  mesh_->setNormalArray(ToArray<osg::Vec3Array>(normals));
  mesh_->setTexCoordArray(0, ToArray<osg::Vec2Array>(uv));
  mesh_->setColorArray(ToArray<osg::Vec4Array>(colours));
  mesh_->addPrimitiveSet(new osg::DrawElementsUInt(GL_TRIANGLES, corners.begin(), corners.end()));
  reach_m_ = reach_m;
  if (std::isinf(reach_m)) {
    mesh_->setCullingActive(false);
  } else if (reach_m > 0) {
    mesh_->setComputeBoundingBoxCallback(new PaddedBounds(reach_m));
  }
  transform_->addChild(mesh_);
}

void Node::SetVertices(Rows vertices_m, Rows normals) {
  if (!mesh_) throw std::logic_error("The node has no mesh.");
  Overwrite(mesh_->getVertexArray(), vertices_m);
  if (normals.rows) Overwrite(mesh_->getNormalArray(), normals);
  mesh_->dirtyBound();
}

void Node::ShareMesh(const Node& owner) {
  if (!owner.mesh_) throw std::logic_error("The node has no mesh.");
  transform_->addChild(owner.mesh_);
}

void Node::AddStandIn(const Node& coarse, float max_px) {
  if (!mesh_ || !coarse.mesh_) throw std::logic_error("The node has no mesh.");
  freemovr::AddStandIn(*mesh_, *coarse.mesh_, max_px);
}

void Node::SetInstances(Rows instances) {
  if (!mesh_) throw std::logic_error("The node has no mesh.");
  if (!crowd_) crowd_ = MakeInstances(*mesh_, reach_m_);
  crowd_->Set(instances);
}

void Node::SetDots(Rows dots, bool angular) {
  if (!crowd_) crowd_ = MakeDots(*transform_, angular);
  crowd_->Set(dots);
}

void Node::SetLight(int index, const std::array<float, 4>& place,
                    const std::array<float, 3>& colour) {
  if (!light_) {
    light_ = new osg::Light(kFirstLight + index);
    light_->setAmbient({0, 0, 0, 1});
    light_->setSpecular({0, 0, 0, 1});
    auto* source = new osg::LightSource;
    source->setLight(light_);
    source->setCullingActive(false);
    transform_->addChild(source);
  }
  light_->setPosition({place[0], place[1], place[2], place[3]});
  light_->setDiffuse({colour[0], colour[1], colour[2], 1});
}

void Node::SetLighting(int lights, const std::array<float, 3>& ambient) {
  osg::StateSet& state = *transform_->getOrCreateStateSet();
  auto* model = new osg::LightModel;
  model->setAmbientIntensity({ambient[0], ambient[1], ambient[2], 1});
  model->setLocalViewer(true);  // or highlights would differ from face to face of the cube
  state.setAttribute(model);
  for (int i = 0; i < lights; ++i) state.setMode(GL_LIGHT0 + kFirstLight + i, true);
}

}  // namespace freemovr
