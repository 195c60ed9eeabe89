// OpenGL objects that the engine owns itself. Each needs its context current, also to be freed.
#pragma once

#include <GL/gl.h>
#include <GL/glext.h>

#include <string>

#include "errors.h"

namespace freemovr {

/// Texture units that scenes never use, so OpenSceneGraph's record of the others stays true.
enum TextureUnit { kCubeUnit = 12, kMapUnit, kStreakUnit, kTableUnit };

/// Addressed in pixels, so that a look-up does not depend on the texture's size.
class PixelTexture {
 public:
  PixelTexture(TextureUnit unit, GLenum filter) : unit_(unit), filter_(filter) {}
  ~PixelTexture() { glDeleteTextures(1, &name_); }
  PixelTexture(const PixelTexture&) = delete;

  void Store(GLenum format, int width, int height, GLenum type = GL_FLOAT,
             const void* rgba = nullptr) {
    if (!name_) glGenTextures(1, &name_);
    OnUnit([&] {
      glPixelStorei(GL_UNPACK_ROW_LENGTH, 0);
      glTexImage2D(GL_TEXTURE_RECTANGLE, 0, format, width, height, 0, GL_RGBA, type, rgba);
      glTexParameteri(GL_TEXTURE_RECTANGLE, GL_TEXTURE_MIN_FILTER, filter_);
      glTexParameteri(GL_TEXTURE_RECTANGLE, GL_TEXTURE_MAG_FILTER, filter_);
    });
  }
  /// With 8 bits a channel, from the start of an OpenGL buffer, or from `rgba` if that is 0.
  void Load(GLuint buffer, int width, int height, const void* rgba = nullptr, int stride_px = 0) {
    OnUnit([&] {
      glPixelStorei(GL_UNPACK_ROW_LENGTH, stride_px);
      glBindBuffer(GL_PIXEL_UNPACK_BUFFER, buffer);
      glTexSubImage2D(GL_TEXTURE_RECTANGLE, 0, 0, 0, width, height, GL_RGBA, GL_UNSIGNED_BYTE,
                      rgba);
      glBindBuffer(GL_PIXEL_UNPACK_BUFFER, 0);
      glPixelStorei(GL_UNPACK_ROW_LENGTH, 0);
    });
  }
  void Bind() const {
    OnUnit([] {});
  }
  GLuint name() const { return name_; }

 private:
  template <typename Action>
  void OnUnit(Action action) const {
    GLint before;
    glGetIntegerv(GL_ACTIVE_TEXTURE, &before);
    glActiveTexture(GL_TEXTURE0 + unit_);
    glBindTexture(GL_TEXTURE_RECTANGLE, name_);
    action();
    glActiveTexture(before);
  }

  TextureUnit unit_;
  GLenum filter_;
  GLuint name_ = 0;
};

class Framebuffer {
 public:
  Framebuffer() {
    glGenFramebuffers(1, &name_);
    glGenRenderbuffers(2, buffers_);
  }
  ~Framebuffer() {
    glDeleteFramebuffers(1, &name_);
    glDeleteRenderbuffers(2, buffers_);
  }
  Framebuffer(const Framebuffer&) = delete;

  void Bind(GLenum target = GL_FRAMEBUFFER) const { glBindFramebuffer(target, name_); }

  void Attach(const PixelTexture& colour) {
    Bind();
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_RECTANGLE,
                           colour.name(), 0);
  }

  void Store(GLenum attachment, GLenum format, int width, int height, int samples = 0) {
    const GLuint buffer = buffers_[attachment == GL_COLOR_ATTACHMENT0];
    Bind();
    glBindRenderbuffer(GL_RENDERBUFFER, buffer);
    glRenderbufferStorageMultisample(GL_RENDERBUFFER, samples, format, width, height);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, attachment, GL_RENDERBUFFER, buffer);
  }

  void RequireComplete(const std::string& remedy) const {
    Bind();
    if (glCheckFramebufferStatus(GL_FRAMEBUFFER) != GL_FRAMEBUFFER_COMPLETE) {
      throw SetupError("The graphics driver cannot hold an image this large. " + remedy);
    }
  }

 private:
  GLuint name_, buffers_[2];
};

}  // namespace freemovr
