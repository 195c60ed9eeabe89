#include "model_parts.h"

#include <algorithm>
#include <cmath>
#include <osg/AnimationPath>
#include <osg/Camera>
#include <osg/ClearNode>
#include <osg/Material>
#include <osg/MatrixTransform>
#include <osg/PagedLOD>
#include <osg/ProxyNode>
#include <osg/Texture>
#include <osgAnimation/AnimationManagerBase>
#include <set>
#include <typeinfo>

#include "bounds.h"
#include "errors.h"

namespace freemovr {
namespace {

constexpr size_t kMaxDepth = 200;
constexpr double kMaxNodesDrawn = 1e6;
// The engine's own textures are bound above these.
constexpr unsigned kMaxTextureUnits = 8;
constexpr auto kMaterial = osg::StateAttribute::MATERIAL;

/// Visits each node once, however often the file uses it.
struct Survey : osg::NodeVisitor {
  Survey() : osg::NodeVisitor(TRAVERSE_ALL_CHILDREN) { setNodeMaskOverride(~0u); }

  void apply(osg::Node& node) override {
    const auto [entry, is_new] = sizes.emplace(&node, 0);
    if (!is_new) {
      if (!entry->second) throw InputError("a group contains itself");
      drawn += entry->second;
      return;
    }
    if (getNodePath().size() > kMaxDepth) throw InputError("its groups are nested too deeply");
    const double before = drawn++;
    Note(node);
    traverse(node);
    entry->second = drawn - before;
    if (drawn > kMaxNodesDrawn) throw InputError("it draws over a million parts");
  }

  void Note(osg::Node& node) {
    if (node.getStateSet()) states.insert(node.getStateSet());
    if (node.asGeometry()) geometries.push_back(node.asGeometry());
    if (node.asCamera()) cameras.push_back(&node);
    if (!node.asDrawable() && !node.getName().empty()) Name(node);
    if (auto* sequence = dynamic_cast<osg::Sequence*>(&node)) parts.sequences.push_back(sequence);
    if (auto* light = dynamic_cast<osg::LightSource*>(&node)) parts.lights.push_back(light);
    if (auto* clear = dynamic_cast<osg::ClearNode*>(&node)) clear->setRequiresClear(false);
    if (auto* paged = dynamic_cast<osg::PagedLOD*>(&node)) {
      defers |= paged->getNumFileNames() > paged->getNumChildren();
    }
    if (auto* proxy = dynamic_cast<osg::ProxyNode*>(&node)) {
      defers |= proxy->getNumFileNames() > proxy->getNumChildren();
    }
    parts.has_particles |= std::string(node.libraryName()) == "osgParticle";
    for (auto* call = node.getUpdateCallback(); call; call = call->getNestedCallback()) {
      parts.has_paths |= dynamic_cast<osg::AnimationPathCallback*>(call) != nullptr;
      if (auto* manager = dynamic_cast<osgAnimation::AnimationManagerBase*>(call)) {
        for (auto& animation : manager->getAnimationList()) {
          parts.animations.emplace(animation->getName(), animation);
        }
      }
    }
  }

  /// Exporters give a transform and its contents one name, and each would add the same move. As in
  /// the original, a name means its last MatrixTransform; failing that, its outermost nodes.
  void Name(osg::Node& node) {
    const std::string& name = node.getName();
    const auto is_matrix = [](osg::Node& each) {
      return typeid(each) == typeid(osg::MatrixTransform);
    };
    if (is_matrix(node)) {
      parts.named.erase(name);
    } else if (const auto first = parts.named.find(name); first != parts.named.end()) {
      const auto is_named = [&](osg::Node* each) { return each->getName() == name; };
      const osg::NodePath& path = getNodePath();
      if (is_matrix(*first->second) || std::count_if(path.begin(), path.end(), is_named) > 1)
        return;
    }
    parts.named.emplace(name, &node);
  }

  ModelParts parts;
  std::map<osg::Node*, double> sizes;  // nodes drawn at and below each; 0 while it is open
  double drawn = 0;
  std::set<osg::StateSet*> states;
  std::vector<osg::Geometry*> geometries;
  std::vector<osg::Node*> cameras;
  bool defers = false;
};

/// Drivers read past the end of an array without looking.
void RequireWhole(osg::Geometry& geometry) {
  if (geometry.containsDeprecatedData()) geometry.fixDeprecatedData();
  const osg::Array* vertices = geometry.getVertexArray();
  if (!vertices) return;  // as in a rigged mesh, which is filled from its source
  size_t needed = 0;
  for (const auto& primitives : geometry.getPrimitiveSetList()) {
    for (unsigned i = 0, count = primitives->getNumIndices(); i < count; ++i) {
      needed = std::max<size_t>(needed, primitives->index(i) + size_t{1});
      if (needed > vertices->getNumElements()) throw InputError("a face names an absent vertex");
    }
  }
  osg::Geometry::ArrayList arrays;
  geometry.getArrayList(arrays);
  for (const auto& array : arrays) {
    const size_t wanted = array->getBinding() == osg::Array::BIND_OFF       ? 0
                          : array->getBinding() == osg::Array::BIND_OVERALL ? 1
                          : array->getBinding() == osg::Array::BIND_PER_PRIMITIVE_SET
                              ? geometry.getNumPrimitiveSets()
                              : needed;
    if (needed && array->getNumElements() < wanted) {
      throw InputError("a mesh has too few normals, colours or texture coordinates");
    }
  }
  if (vertices->getDataType() != GL_FLOAT) return;
  const auto* first = static_cast<const float*>(vertices->getDataPointer());
  if (!std::all_of(first, first + vertices->getTotalDataSize() / sizeof(float),
                   [](float value) { return std::isfinite(value); })) {
    throw InputError("a vertex is not a finite number");
  }
}

/// A mesh without colours takes the one that its material sets, also with lighting off. Which
/// material that is depends on the way down to a mesh, of which there may be several.
struct MaterialColour : osg::Drawable::DrawCallback {
  explicit MaterialColour(const std::set<osg::StateSet*>& states) {
    setName(kOwnProgram);
    for (osg::StateSet* state : states) in_file.insert(state->getAttribute(kMaterial));
    in_file.erase(nullptr);
  }

  void drawImplementation(osg::RenderInfo& info, const osg::Drawable* mesh) const override {
    osg::State& state = *info.getState();
    const osg::StateAttribute* material = state.getLastAppliedAttribute(kMaterial);
    in_file.count(material) ? material->apply(state) : state.Color(1, 1, 1, 1);
    mesh->drawImplementation(info);
  }

  std::set<const osg::StateAttribute*> in_file;
};

/// OpenGL would use the last colour and normal drawn, which differ from frame to frame.
void CompleteArrays(osg::Geometry& geometry, MaterialColour& colour) {
  const osg::Vec4 white(1, 1, 1, 1);
  const auto absent = [](osg::Array* array) {
    return !array || array->getBinding() == osg::Array::BIND_OFF;
  };
  if (absent(geometry.getColorArray()) && !colour.in_file.empty()) {
    geometry.setDrawCallback(&colour);
    geometry.setUseDisplayList(false);  // it would keep the first colour
    geometry.setUseVertexBufferObjects(true);
  } else if (absent(geometry.getColorArray())) {
    geometry.setColorArray(new osg::Vec4Array(1, &white), osg::Array::BIND_OVERALL);
  }
  if (absent(geometry.getNormalArray())) {
    geometry.setNormalArray(new osg::Vec3Array(1, &osg::Z_AXIS), osg::Array::BIND_OVERALL);
  }
}

void AdaptState(osg::StateSet& state, bool has_lights) {
  // Under the scene's ambient light alone, a material then shows its own colour.
  auto* material = dynamic_cast<osg::Material*>(state.getAttribute(kMaterial));
  if (material && !has_lights && material->getColorMode() != osg::Material::AMBIENT) {
    for (auto face : {osg::Material::FRONT, osg::Material::BACK}) {
      material->setAmbient(face, osg::Vec4(material->getDiffuse(face)));
    }
    if (material->getColorMode() == osg::Material::DIFFUSE) {
      material->setColorMode(osg::Material::AMBIENT_AND_DIFFUSE);
    }
  }
  if (state.getNumTextureAttributeLists() > kMaxTextureUnits) {
    throw InputError("it uses over " + std::to_string(kMaxTextureUnits) + " texture units");
  }
  state.removeAttribute(osg::StateAttribute::VIEWPORT);
  state.removeAttribute(osg::StateAttribute::SCISSOR);
  if (!has_lights) state.removeAttribute(osg::StateAttribute::LIGHTMODEL);
  for (unsigned unit = 0; unit < state.getNumTextureAttributeLists(); ++unit) {
    if (auto* attribute = state.getTextureAttribute(unit, osg::StateAttribute::TEXTURE)) {
      attribute->asTexture()->setResizeNonPowerOfTwoHint(false);
    }
  }
}

}  // namespace

ModelParts PrepareModel(ModelFile& file, const std::string& path) try {
  const osg::ref_ptr<osg::Group> holder = new osg::Group;
  holder->addChild(file.root);
  file.root = holder;
  Survey survey;
  holder->accept(survey);
  const osg::ref_ptr<MaterialColour> colour = new MaterialColour(survey.states);
  for (osg::Geometry* geometry : survey.geometries) {
    RequireWhole(*geometry);
    CompleteArrays(*geometry, *colour);
  }
  for (osg::StateSet* state : survey.states) AdaptState(*state, !survey.parts.lights.empty());
  for (osg::Node* camera : survey.cameras) {  // it would draw over the cube, or unbind it
    camera->setNodeMask(0);
    for (auto named = survey.parts.named.begin(); named != survey.parts.named.end();) {
      named = named->second == camera ? survey.parts.named.erase(named) : std::next(named);
    }
  }
  const auto warn = [&](bool needed, const char* text) {
    if (needed) file.warnings.push_back(text);
  };
  warn(!survey.cameras.empty(), "what its cameras hold is left out. Put that in a plain group");
  warn(survey.defers, "parts that it loads from other files are left out. Export it as one file");
  warn(survey.parts.has_particles,
       "its particles depend on earlier frames, so projectors and replay will disagree. Use Dots");
  warn(survey.geometries.empty() && !survey.parts.has_particles, "it holds no meshes");
  return std::move(survey.parts);
} catch (const InputError& error) {
  throw InputError(path + ": " + error.what() + ". Correct it, or export it again.");
}

}  // namespace freemovr
