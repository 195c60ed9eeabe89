#include "renderer.h"

#include <chrono>
#include <map>
#include <osg/ContextData>
#include <osg/GraphicsContext>
#include <osg/MatrixTransform>
#include <osg/Program>
#include <osgUtil/GLObjectsVisitor>
#include <osgUtil/SceneView>
#include <utility>

#include "bounds.h"
#include "cube.h"
#include "errors.h"
#include "notices.h"
#include "warp.h"

namespace freemovr {
namespace {

// A flush lets the driver fill the faces so far while the next is prepared. It also costs a
// software rasteriser a pass over memory, so it is worth it only where preparing is slow.
constexpr std::chrono::microseconds kLeastBetweenFlushes{500};

struct Frame {
  Frame(const Response& response, const Quality& quality, const Glass& glass)
      : cube_px(quality.cube_px),
        screen(glass),
        cube(quality.samples, quality.deep),
        warp(response, glass, quality.soft) {}

  /// Notes what an overlay covers, for the next frame to take away.
  void Cover(const Rect& area_px) {
    covered_px.push_back(area_px);
    screen.Spoil(area_px);
  }

  int cube_px;
  Screen screen;
  Cube cube;
  Warp warp;
  std::vector<Rect> covered_px;
};

osg::Vec3d ToVector(SignedAxis axis) {
  osg::Vec3d vector;
  vector[axis.index] = axis.sign;
  return vector;
}

/// With no far plane. Depth clamping keeps what is nearer than `near_m`.
osg::Matrixd Projection(const FacePart& part, int cube_px, double near_m) {
  const double unit = near_m / (cube_px / 2.0);
  osg::Matrixd projection =
      osg::Matrixd::frustum(part.left * unit, (part.left + part.width) * unit, part.bottom * unit,
                            (part.bottom + part.height) * unit, near_m, 2 * near_m);
  projection(2, 2) = -1 + 1e-6;
  projection(3, 2) = -2 * near_m;
  return projection;
}

/// Binds a buffer, on a target that nothing else uses, and says whether it holds that much.
bool BindToRead(GLuint buffer, size_t size_bytes) {
  if (!glIsBuffer(buffer)) return false;
  GLint64 held = 0;
  glBindBuffer(GL_COPY_READ_BUFFER, buffer);
  glGetBufferParameteri64v(GL_COPY_READ_BUFFER, GL_BUFFER_SIZE, &held);
  return size_t(held) >= size_bytes;
}

/// OpenGL itself would skip the copy, and leave an old frame up.
void RequireRoom(GLuint buffer, size_t size_bytes) {
  if (!BindToRead(buffer, size_bytes)) throw std::invalid_argument("The buffer is too small.");
}

}  // namespace

struct Renderer::Parts {
  // Never given out again, since a node may outlive its renderer and would free another's names.
  const unsigned context_id = osg::GraphicsContext::createNewContextID();
  osg::ref_ptr<osgUtil::SceneView> view = new osgUtil::SceneView;
  osg::ref_ptr<osg::FrameStamp> stamp = new osg::FrameStamp;
  osg::ref_ptr<osg::Group> scene = new osg::Group;
  std::map<int, std::unique_ptr<Frame>> frames;

  osg::State& state() { return *view->getState(); }

  void DrawView(const osg::Matrixd& view_from_world, const osg::Matrixd& projection, int x, int y,
                int width, int height) {
    view->setViewMatrix(view_from_world);
    view->setProjectionMatrix(projection);
    view->setViewport(x, y, width, height);
    state().haveAppliedAttribute(osg::StateAttribute::VIEWPORT);
    view->cull();
    view->draw();
  }

  /// Leaves OpenGL in its default state, which our own passes assume and restore.
  void LeaveSceneGraph() {
    scene->removeChildren(0, scene->getNumChildren());
    state().apply();
    state().applyMode(GL_SCISSOR_TEST, false);
    state().disableAllVertexArrays();
    state().unbindVertexBufferObject();
    state().unbindElementBufferObject();
  }
};

Renderer::Renderer(const std::optional<WindowOptions>& window, double near_m)
    : context_(window ? MakeWindowContext(*window) : MakeHeadlessContext()), near_m_(near_m) {
  const Current current(*context_);
  device_ = reinterpret_cast<const char*>(glGetString(GL_RENDERER));
  parts_ = std::make_unique<Parts>();
  osgUtil::SceneView& view = *parts_->view;
  view.setDefaults(osgUtil::SceneView::APPLY_GLOBAL_DEFAULTS);
  view.setComputeNearFarMode(osg::CullSettings::DO_NOT_COMPUTE_NEAR_FAR);
  view.setCullingMode(osg::CullSettings::VIEW_FRUSTUM_SIDES_CULLING);
  view.getCamera()->setClearMask(0);
  view.setAutomaticFlush(false);
  view.setFrameStamp(parts_->stamp);
  view.setSceneData(parts_->scene);
  osg::State& state = parts_->state();
  state.setContextID(parts_->context_id);
  state.setCheckForGLErrors(osg::State::NEVER_CHECK_GL_ERRORS);
  state.initializeExtensionProcs();
  glEnable(GL_DEPTH_CLAMP);
  glDisable(GL_DITHER);
}

Renderer::~Renderer() {
  const Current current(*context_);
  const unsigned context_id = parts_->context_id;
  parts_.reset();
  osg::discardAllGLObjects(context_id);
}

void Renderer::Configure(int frame, const Response& response, const Quality& quality,
                         const Glass& glass) {
  const Current current(*context_);
  auto made = std::make_unique<Frame>(response, quality, glass);
  parts_->frames[frame] = std::move(made);
}

void Renderer::SetMap(int frame, const Map& map) {
  const Current current(*context_);
  parts_->frames.at(frame)->warp.SetMap(map);
  parts_->frames.at(frame)->screen.SetMap(map);
}

void Renderer::Compile(const Program& program) {
  const Current current(*context_);
  osg::State& state = parts_->state();
  program.get()->compileGLObjects(state);
  TakeNotices();
  if (program.get()->getPCP(state)->isLinked()) return;
  std::string log;
  for (unsigned i = 0; i < program.get()->getNumShaders(); ++i) {
    std::string part;
    program.get()->getShader(i)->getPCS(state)->getInfoLog(part);
    log += part.c_str();
  }
  if (log.empty()) program.get()->getPCP(state)->getInfoLog(log);
  throw InputError(log.c_str());
}

void Renderer::Upload(const Node& root) {
  const Current current(*context_);
  osgUtil::GLObjectsVisitor visitor(osgUtil::GLObjectsVisitor::COMPILE_DISPLAY_LISTS |
                                    osgUtil::GLObjectsVisitor::COMPILE_STATE_ATTRIBUTES);
  visitor.setState(&parts_->state());
  visitor.setNodeMaskOverride(~0u);
  root.get()->accept(visitor);
  glUseProgram(0);
  parts_->state().setLastAppliedProgramObject(nullptr);
  parts_->state().dirtyAllAttributes();
  parts_->LeaveSceneGraph();
}

std::optional<Work> Renderer::DrawFaces(int number, const std::vector<const Node*>& roots,
                                        const Viewpoint& viewpoint, const Point& background,
                                        double elapsed_s) {
  Frame& frame = *parts_->frames.at(number);
  osg::flushAllDeletedGLObjects(parts_->context_id);
  parts_->stamp->setFrameNumber(parts_->stamp->getFrameNumber() + 1);
  parts_->stamp->setReferenceTime(elapsed_s);
  parts_->stamp->setSimulationTime(elapsed_s);

  for (const Rect& area_px : std::exchange(frame.covered_px, {})) frame.warp.Paint(area_px, 0);

  const auto [x, y, z] = viewpoint.position_m;
  const auto [qx, qy, qz, qw] = viewpoint.orientation_xyzw;
  const osg::Matrixd cube_from_world =
      osg::Matrixd::translate(-x, -y, -z) * osg::Matrixd::rotate(osg::Quat(-qx, -qy, -qz, qw));
  for (const Node* root : roots) parts_->scene->addChild(root->get());
  Work work = frame.screen.Plan(viewpoint.eye_on_map_m, frame.cube_px, background,
                                BoundsOf(*parts_->scene, cube_from_world));
  if (work.batches.empty()) {
    parts_->LeaveSceneGraph();
    return std::nullopt;
  }

  try {
    frame.cube.Begin(work, background);
  } catch (...) {
    frame.screen.Spoil({0, 0, frame.warp.width(), frame.warp.height()});
    parts_->LeaveSceneGraph();
    throw;
  }
  auto flushed = std::chrono::steady_clock::now();
  for (int face = 0; face < 6; ++face) {
    const FacePart& part = work.layout.parts[face];
    if (!part.width) continue;
    const osg::Matrixd view_from_cube =
        osg::Matrixd::lookAt({}, ToVector(kFaces[face].forward), ToVector(kFaces[face].up));
    parts_->DrawView(cube_from_world * view_from_cube, Projection(part, frame.cube_px, near_m_),
                     part.atlas_x, part.atlas_y, part.width, part.height);
    if (std::chrono::steady_clock::now() - flushed > kLeastBetweenFlushes) {
      glFlush();
      flushed = std::chrono::steady_clock::now();
    }
  }
  parts_->LeaveSceneGraph();
  frame.cube.End();
  return work;
}

void Renderer::Draw(int number, const std::vector<const Node*>& roots, const Viewpoint& viewpoint,
                    const Point& background, double elapsed_s) {
  const Current current(*context_);
  Frame& frame = *parts_->frames.at(number);
  if (const auto work = DrawFaces(number, roots, viewpoint, background, elapsed_s)) {
    frame.warp.Draw(frame.cube, *work, viewpoint.eye_on_map_m);
  }
}

DrawnCube Renderer::DrawCube(int number, const std::vector<const Node*>& roots,
                             const Viewpoint& viewpoint, const Point& background,
                             double elapsed_s) {
  const Current current(*context_);
  Frame& frame = *parts_->frames.at(number);
  // No tile is kept from before, nor trusted afterwards: the other warp writes every pixel.
  const Rect all{0, 0, frame.warp.width(), frame.warp.height()};
  frame.screen.Spoil(all);
  const auto work = DrawFaces(number, roots, viewpoint, background, elapsed_s);
  frame.screen.Spoil(all);
  if (!work) return {};
  const CubeLayout& layout = work->layout;
  return {layout.width,          layout.height,         frame.cube.deep(),
          layout.cube_px / 2.0f, FaceCentresPx(layout), viewpoint.eye_on_map_m};
}

void Renderer::CopyCube(int frame, const DrawnCube& cube, unsigned buffer) {
  const Current current(*context_);
  RequireRoom(buffer, cube.SizeBytes());
  if (cube.width) parts_->frames.at(frame)->cube.CopyTo(buffer, cube.width, cube.height);
}

void Renderer::FillFrame(int frame, unsigned buffer) {
  const Current current(*context_);
  Warp& warp = parts_->frames.at(frame)->warp;
  RequireRoom(buffer, size_t{4} * warp.width() * warp.height());
  warp.Load(buffer);
}

unsigned Renderer::MakeBuffer(size_t size_bytes) {
  const Current current(*context_);
  GLuint buffer;
  glGenBuffers(1, &buffer);
  glBindBuffer(GL_COPY_READ_BUFFER, buffer);
  // The hint says that the card both writes and reads it.
  glBufferData(GL_COPY_READ_BUFFER, size_bytes, nullptr, GL_DYNAMIC_COPY);
  if (BindToRead(buffer, size_bytes)) return buffer;
  glDeleteBuffers(1, &buffer);
  throw SetupError("The graphics card is out of memory. Use fewer dots, or a smaller cube_px.");
}

void Renderer::FreeBuffer(unsigned buffer) {
  const Current current(*context_);
  glDeleteBuffers(1, &buffer);
}

void Renderer::ReadBuffer(unsigned buffer, size_t size_bytes, void* out) {
  const Current current(*context_);
  RequireRoom(buffer, size_bytes);
  glGetBufferSubData(GL_COPY_READ_BUFFER, 0, size_bytes, out);
}

void Renderer::WhileCurrent(const std::function<void()>& action) {
  const Current current(*context_);
  action();
}

void Renderer::Overlay(int number, const Node* root, const std::vector<Patch>& patches) {
  const Current current(*context_);
  Frame& frame = *parts_->frames.at(number);
  const int width = frame.warp.width(), height = frame.warp.height();
  if (root) {
    frame.Cover({0, 0, width, height});
    frame.warp.BindForDrawing();
    parts_->scene->addChild(root->get());
    parts_->DrawView({}, osg::Matrixd::ortho2D(0, width, 0, height), 0, 0, width, height);
    parts_->LeaveSceneGraph();
  }
  for (const auto& [left, top, wide, high, grey] : patches) {
    frame.Cover({left, top, left + wide, top + high});
    frame.warp.Paint(frame.covered_px.back(), grey);
  }
}

void Renderer::Finish() {
  const Current current(*context_);
  glFinish();
}

bool Renderer::Present(int frame) {
  const Current current(*context_);
  Warp& warp = parts_->frames.at(frame)->warp;
  const auto [width, height] = context_->WindowSize();
  if (!width) return true;
  warp.BindForReading();
  glBindFramebuffer(GL_DRAW_FRAMEBUFFER, 0);
  const bool stretched = width != warp.width() || height != warp.height();
  glBlitFramebuffer(0, 0, warp.width(), warp.height(), 0, height, width, 0, GL_COLOR_BUFFER_BIT,
                    stretched ? GL_LINEAR : GL_NEAREST);
  const bool open = context_->Swap();
  if ((flip_ = context_->AwaitFlip())) return open;
  // Drivers queue the swap and return. With only two buffers, a write has to wait for it.
  glBlitFramebuffer(0, 0, 1, 1, 0, 0, 1, 1, GL_COLOR_BUFFER_BIT, GL_NEAREST);
  glFinish();
  return open;
}

void Renderer::Read(int frame, uint8_t* rgb) {
  const Current current(*context_);
  parts_->frames.at(frame)->warp.Read(rgb);
}

std::array<int, 2> Renderer::FrameSize(int frame) const {
  const Warp& warp = parts_->frames.at(frame)->warp;
  return {warp.width(), warp.height()};
}

}  // namespace freemovr
