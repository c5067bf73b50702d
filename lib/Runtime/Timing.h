// Timing a call, or its parts, with cold caches.

#ifndef PCF_RUNTIME_TIMING_H
#define PCF_RUNTIME_TIMING_H

#include "Runtime/Call.h"
#include "Runtime/Program.h"

#include <functional>

namespace mlir::pcf::runtime {

/// The median seconds of one call, in replays of a graph of many. The calls
/// take turns with copies of the buffers, so that none finds its data in a
/// cache.
Result<double> timeOnGpu(const Program &program, const Call &call);

/// The launches of a call from `first` up to `end`.
struct LaunchRange {
  size_t first, end;
};

/// Likewise for parts of the call, in their order, each on what the launches
/// before it have left. `show` gets each part's index and seconds.
std::optional<Error> timeParts(const Program &program, const Call &call,
                               std::span<const LaunchRange> parts,
                               const std::function<void(size_t, double)> &show);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_TIMING_H
