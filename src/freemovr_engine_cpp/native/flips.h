// The driver's own record of when a window's swaps reached the screen: GLX_OML_sync_control.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

namespace freemovr {

/// The extension's UST, then its count of refreshes. It leaves the UST's clock and unit open.
/// Linux's drivers give microseconds of CLOCK_MONOTONIC, which the caller has to check.
using Flip = std::pair<int64_t, int64_t>;

/// Waits until every swap so far is done. It gives nothing if the driver has no news of one.
using FlipWaiter = std::function<std::optional<Flip>()>;

/// For the window whose context is current. Empty if its driver lacks the extension.
FlipWaiter FindFlipWaiter();

}  // namespace freemovr
