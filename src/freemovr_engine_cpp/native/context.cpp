#include "context.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLFW/glfw3.h>

#include <cstring>

#include "errors.h"

namespace freemovr {
namespace {

bool glfw_started = false;

bool Initialise(EGLDisplay display) {
  return display != EGL_NO_DISPLAY && eglInitialize(display, nullptr, nullptr);
}

/// A graphics card if there is one, or else Mesa's software rasteriser.
EGLDisplay OpenEglDisplay() {
  const auto list =
      reinterpret_cast<PFNEGLQUERYDEVICESEXTPROC>(eglGetProcAddress("eglQueryDevicesEXT"));
  const auto describe = reinterpret_cast<PFNEGLQUERYDEVICESTRINGEXTPROC>(
      eglGetProcAddress("eglQueryDeviceStringEXT"));
  std::array<EGLDeviceEXT, 16> devices;
  EGLint count = 0;
  if (list && describe) list(devices.size(), devices.data(), &count);
  for (int i = 0; i < count; ++i) {
    const char* extensions = describe(devices[i], EGL_EXTENSIONS);
    if (extensions && std::strstr(extensions, "EGL_MESA_device_software")) continue;
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, devices[i], nullptr);
    if (Initialise(display)) return display;
  }
  EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr);
  if (Initialise(display)) return display;
  throw SetupError(
      "OpenGL does not start: EGL found no driver. Install the graphics card's driver, or Mesa "
      "(sudo apt-get install libegl-mesa0 libgl1-mesa-dri).");
}

class HeadlessContext : public Context {
 public:
  HeadlessContext() {
    static const EGLDisplay display = OpenEglDisplay();
    display_ = display;
    const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT,
                             EGL_NONE};
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION,
                              3,
                              EGL_CONTEXT_MINOR_VERSION,
                              3,
                              EGL_CONTEXT_OPENGL_PROFILE_MASK,
                              EGL_CONTEXT_OPENGL_COMPATIBILITY_PROFILE_BIT,
                              EGL_NONE};
    EGLConfig config;
    EGLint count = 0;
    if (eglBindAPI(EGL_OPENGL_API) && eglChooseConfig(display_, wanted, &config, 1, &count) &&
        count) {
      context_ = eglCreateContext(display_, config, EGL_NO_CONTEXT, version);
    }
    if (context_ == EGL_NO_CONTEXT) {
      throw SetupError("The graphics driver lacks OpenGL 3.3 (compatibility profile). Update it.");
    }
  }

  ~HeadlessContext() override { eglDestroyContext(display_, context_); }

  void Enter() override {
    // A thread cannot hold a window's context and an EGL one at once.
    if (glfw_started && glfwGetCurrentContext()) glfwMakeContextCurrent(nullptr);
    eglBindAPI(EGL_OPENGL_API);
    before_ = {eglGetCurrentDisplay(), eglGetCurrentSurface(EGL_DRAW),
               eglGetCurrentSurface(EGL_READ), eglGetCurrentContext()};
    if (!eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, context_)) {
      throw SetupError("OpenGL refused this display's context. Draw from one thread at a time.");
    }
  }

  void Leave() override {
    eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    if (before_.context != EGL_NO_CONTEXT) {
      eglMakeCurrent(before_.display, before_.draw, before_.read, before_.context);
    }
  }

 private:
  EGLDisplay display_;
  EGLContext context_ = EGL_NO_CONTEXT;
  struct {
    EGLDisplay display;
    EGLSurface draw, read;
    EGLContext context;
  } before_{};
};

std::string GlfwProblem() {
  const char* description = nullptr;
  glfwGetError(&description);
  return description ? description : "no reason given";
}

std::vector<GLFWmonitor*> GlfwMonitors() {
  if (!glfw_started && !(glfw_started = glfwInit())) {
    throw SetupError("No window can be opened (" + GlfwProblem() +
                     "). Run this in a desktop session, or set window.x_display in the rig file.");
  }
  int count = 0;
  GLFWmonitor** monitors = glfwGetMonitors(&count);
  return {monitors, monitors + count};
}

GLFWmonitor* FindMonitor(const std::string& name) {
  std::string known;
  for (GLFWmonitor* monitor : GlfwMonitors()) {
    if (name.empty() || name == glfwGetMonitorName(monitor)) return monitor;
    known += std::string(known.empty() ? "" : ", ") + glfwGetMonitorName(monitor);
  }
  throw SetupError("window.monitor: no monitor is named '" + name +
                   "'. Switch the projector on, or choose from: " + known + ".");
}

class WindowContext : public Context {
 public:
  explicit WindowContext(const WindowOptions& options) {
    GLFWmonitor* monitor = FindMonitor(options.monitor);
    const GLFWvidmode& mode = *glfwGetVideoMode(monitor);
    glfwDefaultWindowHints();
    glfwWindowHint(GLFW_CONTEXT_VERSION_MAJOR, 3);
    glfwWindowHint(GLFW_CONTEXT_VERSION_MINOR, 3);
    glfwWindowHint(GLFW_OPENGL_PROFILE, GLFW_OPENGL_COMPAT_PROFILE);
    glfwWindowHint(GLFW_AUTO_ICONIFY, GLFW_FALSE);  // only one projector can have the focus
    glfwWindowHint(GLFW_CENTER_CURSOR, GLFW_FALSE);
    glfwWindowHint(GLFW_DECORATED, options.decorated);
    glfwWindowHint(GLFW_RESIZABLE, options.decorated);
    glfwWindowHint(GLFW_VISIBLE, GLFW_FALSE);
    glfwWindowHint(GLFW_REFRESH_RATE, mode.refreshRate);  // never change the video mode
    window_ = options.fullscreen ? glfwCreateWindow(mode.width, mode.height, options.title.c_str(),
                                                    monitor, nullptr)
                                 : glfwCreateWindow(options.width_px, options.height_px,
                                                    options.title.c_str(), nullptr, nullptr);
    if (!window_) {
      throw SetupError("The window did not open (" + GlfwProblem() +
                       "). It needs a driver with OpenGL 3.3.");
    }
    if (!options.fullscreen) {
      int left_px = 0, top_px = 0;
      if (!options.monitor.empty()) glfwGetMonitorPos(monitor, &left_px, &top_px);
      glfwSetWindowPos(window_, left_px + options.left_px, top_px + options.top_px);
      glfwShowWindow(window_);
    }
    if (!options.decorated) glfwSetInputMode(window_, GLFW_CURSOR, GLFW_CURSOR_HIDDEN);
    glfwMakeContextCurrent(window_);
    glfwSwapInterval(options.vsync);
    if (options.vsync) await_flip_ = FindFlipWaiter();
  }

  ~WindowContext() override { glfwDestroyWindow(window_); }

  void Enter() override {
    if (glfwGetCurrentContext() != window_) glfwMakeContextCurrent(window_);
  }

  bool Swap() override {
    glfwSwapBuffers(window_);
    glfwPollEvents();
    return !glfwWindowShouldClose(window_);
  }

  std::optional<Flip> AwaitFlip() override { return await_flip_ ? await_flip_() : std::nullopt; }

  std::array<int, 2> WindowSize() const override {
    std::array<int, 2> size;
    glfwGetFramebufferSize(window_, &size[0], &size[1]);
    return size;
  }

 private:
  GLFWwindow* window_;
  FlipWaiter await_flip_;
};

}  // namespace

std::unique_ptr<Context> MakeHeadlessContext() { return std::make_unique<HeadlessContext>(); }

std::unique_ptr<Context> MakeWindowContext(const WindowOptions& options) {
  return std::make_unique<WindowContext>(options);
}

std::vector<Monitor> Monitors() {
  std::vector<Monitor> found;
  for (GLFWmonitor* monitor : GlfwMonitors()) {
    const GLFWvidmode& mode = *glfwGetVideoMode(monitor);
    found.push_back({glfwGetMonitorName(monitor), mode.width, mode.height, mode.refreshRate});
  }
  return found;
}

}  // namespace freemovr
