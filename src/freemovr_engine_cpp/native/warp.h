// The one pass from the cube to a projector's pixels.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "gl.h"
#include "pass.h"
#include "response.h"
#include "screen.h"

namespace freemovr {

/// Where each face's centre lies in the cube's texture.
std::array<std::array<float, 2>, 6> FaceCentresPx(const CubeLayout& layout);

class Warp {
 public:
  Warp(const Response& response, const Glass& glass);

  void SetMap(const Map& map);
  /// Fills the work's pixels from the cube's texture, and leaves the rest as it is.
  void Draw(const PixelTexture& cube, const Work& work, const Point& eye_m);
  /// Takes the whole frame from an OpenGL buffer, where another warp has left it.
  void Load(GLuint buffer) { colour_.Load(buffer, width_, height_); }
  void Paint(const Rect& area_px, float grey);
  /// Makes the finished frame the target of further drawing. Its y runs down the image.
  void BindForDrawing() const { frame_.Bind(); }
  void BindForReading() const { frame_.Bind(GL_READ_FRAMEBUFFER); }
  void Read(uint8_t* rgb) const;

  int width() const { return width_; }
  int height() const { return height_; }

 private:
  /// By `Batch::Rays`, and then without streaks and with. Only straight ones without a tank.
  std::vector<std::array<std::unique_ptr<Pass>, 2>> passes_;
  bool tried_[2] = {};
  int width_ = 0, height_ = 0;
  PixelTexture map_{kMapUnit, GL_NEAREST}, streaks_{kStreakUnit, GL_NEAREST};
  PixelTexture table_{kTableUnit, GL_LINEAR};
  PixelTexture colour_{kCubeUnit, GL_NEAREST};  // never read on that unit
  Framebuffer frame_;
};

}  // namespace freemovr
