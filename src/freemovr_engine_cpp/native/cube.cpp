#include "cube.h"

#include <cmath>

namespace freemovr {
namespace {

constexpr int kHeightStepPx = 128;
// A software rasteriser pays for each pixel that it clears, so unused room is given back.
constexpr int kFramesBeforeShrinking = 200;
// Clearing everything costs about as much as filling this share of it.
constexpr double kMaxShareToFill = 0.5;

constexpr char kClearingVertex[] = R"(
layout(location = 0) in vec2 corner;
uniform vec4 background;
flat out vec4 shade;
void main() {
  gl_Position = vec4(corner, 1.0, 1.0);
  shade = background;
}
)";

constexpr char kClearingFragment[] = R"(
flat in vec4 shade;
out vec4 colour;
void main() { colour = shade; }
)";

}  // namespace

Cube::Cube(int samples, bool deep)
    : samples_(samples),
      format_(deep ? GL_RGBA16 : GL_RGBA8),
      clearing_(kClearingVertex, kClearingFragment) {}

void Cube::Allocate(int width, int height) {
  width_ = height_ = 0;
  colour_.Store(format_, width, height);
  plain_.Attach(colour_);
  Framebuffer& target = samples_ ? multisampled_ : plain_;
  if (samples_) target.Store(GL_COLOR_ATTACHMENT0, format_, width, height, samples_);
  target.Store(GL_DEPTH_ATTACHMENT, GL_DEPTH_COMPONENT24, width, height, samples_);
  target.RequireComplete("Lower rendering.cube_px, or turn rendering.antialias off.");
  width_ = width;
  height_ = height;
  frames_oversized_ = 0;
}

void Cube::Begin(const Work& work, const Point& background) {
  const CubeLayout& layout = work.layout;
  const int height = (layout.height / kHeightStepPx + 1) * kHeightStepPx;
  frames_oversized_ = 4 * height < 3 * height_ ? frames_oversized_ + 1 : 0;
  if (layout.width != width_ || height > height_ || frames_oversized_ > kFramesBeforeShrinking) {
    Allocate(layout.width, height);
  }
  (samples_ ? multisampled_ : plain_).Bind();
  // Rounded here, so that clearing and filling cannot round it differently.
  const float steps = format_ == GL_RGBA16 ? 65535 : 255;
  const auto level = [&](int channel) { return std::round(background[channel] * steps) / steps; };
  if (work.cube.Share() > kMaxShareToFill) {
    areas_px_ = {{0, 0, layout.width, layout.height}};
    glClearColor(level(0), level(1), level(2), 1);
    glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
    return;
  }
  areas_px_ = work.cube.Merged();
  glEnable(GL_DEPTH_TEST);
  glDepthFunc(GL_ALWAYS);
  clearing_.Use();
  glUniform4f(clearing_.Uniform("background"), level(0), level(1), level(2), 1);
  clearing_.Fill(areas_px_, width_, height_);
  glDepthFunc(GL_LESS);
  glDisable(GL_DEPTH_TEST);
}

void Cube::End() {
  if (!samples_) return;
  multisampled_.Bind(GL_READ_FRAMEBUFFER);
  plain_.Bind(GL_DRAW_FRAMEBUFFER);
  for (const auto& [x0, y0, x1, y1] : areas_px_) {
    glBlitFramebuffer(x0, y0, x1, y1, x0, y0, x1, y1, GL_COLOR_BUFFER_BIT, GL_NEAREST);
  }
}

void Cube::CopyTo(GLuint buffer, int width, int height) const {
  plain_.Bind(GL_READ_FRAMEBUFFER);
  glBindBuffer(GL_PIXEL_PACK_BUFFER, buffer);
  glReadPixels(0, 0, width, height, GL_RGBA, deep() ? GL_UNSIGNED_SHORT : GL_UNSIGNED_BYTE,
               nullptr);
  glBindBuffer(GL_PIXEL_PACK_BUFFER, 0);
}

void Cube::CopyTo(void* image) const {
  plain_.Bind(GL_READ_FRAMEBUFFER);
  glPixelStorei(GL_PACK_ROW_LENGTH, width_);
  for (const auto& [x0, y0, x1, y1] : areas_px_) {
    glReadPixels(x0, y0, x1 - x0, y1 - y0, GL_RGBA, deep() ? GL_UNSIGNED_SHORT : GL_UNSIGNED_BYTE,
                 static_cast<char*>(image) + (size_t(y0) * width_ + x0) * (deep() ? 8 : 4));
  }
  glPixelStorei(GL_PACK_ROW_LENGTH, 0);
}

}  // namespace freemovr
