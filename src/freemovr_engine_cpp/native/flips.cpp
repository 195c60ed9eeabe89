#include "flips.h"

#include <GL/glx.h>

#include <string>

namespace freemovr {

FlipWaiter FindFlipWaiter() {
  Display* display = glXGetCurrentDisplay();
  if (!display) return {};  // the context is EGL's, as on Wayland
  int screen = 0;
  glXQueryContext(display, glXGetCurrentContext(), GLX_SCREEN, &screen);
  // GLX hands out an address for any name, so only the list says whether it may be called.
  const char* listed = glXQueryExtensionsString(display, screen);
  const std::string extensions = " " + std::string(listed ? listed : "") + " ";
  if (extensions.find(" GLX_OML_sync_control ") == std::string::npos) return {};
  const auto wait = reinterpret_cast<PFNGLXWAITFORSBCOMLPROC>(
      glXGetProcAddressARB(reinterpret_cast<const GLubyte*>("glXWaitForSbcOML")));
  if (!wait) return {};
  return [wait, display, window = glXGetCurrentDrawable(),
          known = int64_t{0}]() mutable -> std::optional<Flip> {
    constexpr int64_t kAllSwaps = 0;
    int64_t ust = 0, refreshes = 0, swaps = 0;
    if (!wait(display, window, kAllSwaps, &ust, &refreshes, &swaps) || swaps == known) return {};
    known = swaps;
    return Flip{ust, refreshes};
  };
}

}  // namespace freemovr
