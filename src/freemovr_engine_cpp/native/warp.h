// The one pass from the cube to a projector's pixels.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "cube.h"
#include "gl.h"
#include "pass.h"
#include "response.h"
#include "screen.h"
#include "soft_warp.h"

namespace freemovr {

class Warp {
 public:
  /// If `soft`, the engine's own loops take the shader's place where they can.
  Warp(const Response& response, const Glass& glass, bool soft);

  void SetMap(const Map& map);
  /// Fills the work's pixels from the cube's texture, and leaves the rest as it is.
  void Draw(const Cube& cube, const Work& work, const Point& eye_m);
  /// Takes the whole frame from an OpenGL buffer, where another warp has left it.
  void Load(GLuint buffer);
  void Paint(const Rect& area_px, float grey);
  /// Makes the finished frame the target of further drawing. Its y runs down the image.
  void BindForDrawing() { Bind(GL_FRAMEBUFFER); }
  void BindForReading() { Bind(GL_READ_FRAMEBUFFER); }
  void Read(uint8_t* rgb);

  int width() const { return width_; }
  int height() const { return height_; }

 private:
  void Bind(GLenum target);
  void Shade(const PixelTexture& cube, const Work& work, const Point& eye_m);

  /// By `Batch::Rays`, and then without streaks and with. Only straight ones without a tank.
  std::vector<std::array<std::unique_ptr<Pass>, 2>> passes_;
  bool tried_[2] = {};
  int width_ = 0, height_ = 0;
  PixelTexture map_{kMapUnit, GL_NEAREST}, streaks_{kStreakUnit, GL_NEAREST};
  PixelTexture table_{kTableUnit, GL_LINEAR};
  PixelTexture colour_{kCubeUnit, GL_NEAREST};  // never read on that unit
  Framebuffer frame_;
  std::unique_ptr<SoftWarp> soft_;
  CubeCopy<uint8_t> cube_copy_;
  CubeCopy<uint16_t> deep_copy_;
  /// The soft warp has a newer frame than OpenGL. It hands that over only if OpenGL needs it.
  bool soft_is_newer_ = false;
};

}  // namespace freemovr
