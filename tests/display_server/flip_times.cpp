// Preloaded, this adds GLX_OML_sync_control to a driver that lacks it. UST_CLOCK names its clock.
#include <GL/glx.h>
#include <time.h>

#include <cstring>

namespace {

constexpr int64_t kPeriodUs = 20000;

Bool WaitForSwap(Display* display, GLXDrawable window, int64_t target, int64_t* ust, int64_t* msc,
                 int64_t* sbc) {
  static int64_t swaps = 0;
  if (!display || !window || target) return False;
  timespec time;
  clock_gettime(UST_CLOCK, &time);
  *msc = (time.tv_sec * 1000000 + time.tv_nsec / 1000) / kPeriodUs + 1;
  *ust = *msc * kPeriodUs;
  *sbc = ++swaps;
  time = {*ust / 1000000, *ust % 1000000 * 1000};
  return !clock_nanosleep(UST_CLOCK, TIMER_ABSTIME, &time, nullptr);
}

}  // namespace

const char* glXQueryExtensionsString(Display*, int) { return "GLX_OML_sync_control"; }

__GLXextFuncPtr glXGetProcAddressARB(const GLubyte* name) {
  if (std::strcmp(reinterpret_cast<const char*>(name), "glXWaitForSbcOML")) return nullptr;
  return reinterpret_cast<__GLXextFuncPtr>(WaitForSwap);
}
