// A shader that fills rectangles of the bound framebuffer.
#pragma once

#include <string>
#include <vector>

#include "cube_layout.h"
#include "gl.h"

namespace freemovr {

class Pass {
 public:
  /// GLSL 3.30. The vertex shader gets `vec2 corner`, in clip space, at location 0.
  Pass(const std::string& vertex, const std::string& fragment);
  ~Pass();
  Pass(const Pass&) = delete;

  /// Call it before setting uniforms, and then `Fill`.
  void Use() const { glUseProgram(program_); }
  GLint Uniform(const char* name) const { return glGetUniformLocation(program_, name); }
  /// Each area may have a number of `vectors` in `own`, which are vec4 from location 1 on.
  void Fill(const std::vector<Rect>& areas_px, int width_px, int height_px,
            const void* own = nullptr, int vectors = 0) const;

 private:
  GLuint program_, corners_ = 0, vertex_array_ = 0;
};

}  // namespace freemovr
