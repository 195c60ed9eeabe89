#include "pass.h"

namespace freemovr {

Pass::Pass(const std::string& vertex, const std::string& fragment) : program_(glCreateProgram()) {
  for (GLenum kind : {GL_VERTEX_SHADER, GL_FRAGMENT_SHADER}) {
    const char* parts[] = {"#version 330\n",
                           (kind == GL_VERTEX_SHADER ? vertex : fragment).c_str()};
    const GLuint shader = glCreateShader(kind);
    glShaderSource(shader, 2, parts, nullptr);
    glCompileShader(shader);
    glAttachShader(program_, shader);
    glDeleteShader(shader);
  }
  glLinkProgram(program_);
  GLint linked;
  glGetProgramiv(program_, GL_LINK_STATUS, &linked);
  if (!linked) {
    char log[1000] = "";
    glGetProgramInfoLog(program_, sizeof log, nullptr, log);
    glDeleteProgram(program_);
    throw SetupError(std::string("The graphics driver refused a shader (") + log + "). Update it.");
  }
  glGenBuffers(1, &corners_);
  glGenVertexArrays(1, &vertex_array_);
}

Pass::~Pass() {
  glDeleteProgram(program_);
  glDeleteBuffers(1, &corners_);
  glDeleteVertexArrays(1, &vertex_array_);
}

void Pass::Fill(const std::vector<Rect>& areas_px, int width_px, int height_px, const void* own,
                int vectors) const {
  std::vector<float> corners;
  const float* next = static_cast<const float*>(own);
  const int floats = 2 + 4 * vectors;
  // A software rasteriser is slow along a rectangle's diagonal. Where areas cannot be merged and
  // are few, it is quicker to cut each out of one large triangle.
  const bool cut_out = vectors && areas_px.size() <= 32;
  for (const Rect& area : areas_px) {
    const float x0 = 2.0f * area.x0 / width_px - 1, x1 = 2.0f * area.x1 / width_px - 1;
    const float y0 = 2.0f * area.y0 / height_px - 1, y1 = 2.0f * area.y1 / height_px - 1;
    const auto add = [&](std::initializer_list<std::pair<float, float>> places) {
      for (const auto& [x, y] : places) {
        corners.insert(corners.end(), {x, y});
        corners.insert(corners.end(), next, next + 4 * vectors);
      }
    };
    if (cut_out) {
      add({{x0, y0}, {2 * x1 - x0, y0}, {x0, 2 * y1 - y0}});
    } else {
      add({{x0, y0}, {x1, y0}, {x1, y1}, {x0, y0}, {x1, y1}, {x0, y1}});
    }
    next += 4 * vectors;
  }
  glViewport(0, 0, width_px, height_px);
  glBindVertexArray(vertex_array_);
  glBindBuffer(GL_ARRAY_BUFFER, corners_);
  glBufferData(GL_ARRAY_BUFFER, corners.size() * sizeof(float), corners.data(), GL_STREAM_DRAW);
  for (int i = 0; i <= vectors; ++i) {
    const size_t start = i ? (4 * i - 2) * sizeof(float) : 0;
    glVertexAttribPointer(i, i ? 4 : 2, GL_FLOAT, GL_FALSE, floats * sizeof(float),
                          reinterpret_cast<const void*>(start));
    glEnableVertexAttribArray(i);
  }
  if (cut_out) {
    glEnable(GL_SCISSOR_TEST);
    for (size_t i = 0; i < areas_px.size(); ++i) {
      const auto& [x0, y0, x1, y1] = areas_px[i];
      glScissor(x0, y0, x1 - x0, y1 - y0);
      glDrawArrays(GL_TRIANGLES, 3 * i, 3);
    }
    glDisable(GL_SCISSOR_TEST);
  } else {
    glDrawArrays(GL_TRIANGLES, 0, corners.size() / floats);
  }
  glBindBuffer(GL_ARRAY_BUFFER, 0);
  glBindVertexArray(0);
  glUseProgram(0);
}

}  // namespace freemovr
