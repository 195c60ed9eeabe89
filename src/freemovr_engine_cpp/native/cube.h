// The texture that holds the seen parts of the cube.
#pragma once

#include "gl.h"
#include "pass.h"
#include "screen.h"

namespace freemovr {

class Cube {
 public:
  /// `samples` is 0 without antialiasing. `deep` gives 16 bits a channel in place of 8.
  Cube(int samples, bool deep);

  /// Clears the areas that will be read, and makes it the target of drawing.
  void Begin(const Work& work, const Point& background);
  /// Makes those areas ready for look-ups.
  void End();
  /// A GL_TEXTURE_RECTANGLE.
  const PixelTexture& texture() const { return colour_; }
  bool deep() const { return format_ == GL_RGBA16; }
  /// Copies that much of the texture into an OpenGL buffer, row by row.
  void CopyTo(GLuint buffer, int width, int height) const;
  /// Copies the areas that will be read to their places in an image of the layout's size.
  void CopyTo(void* image) const;

 private:
  void Allocate(int width, int height);

  int samples_;
  GLenum format_;
  int width_ = 0, height_ = 0, frames_oversized_ = 0;
  std::vector<Rect> areas_px_;
  PixelTexture colour_{kCubeUnit, GL_LINEAR};
  Framebuffer plain_, multisampled_;
  Pass clearing_;
};

}  // namespace freemovr
