// Trying out a program with arrays that live on the host.

#ifndef PCF_RUNTIME_TRIAL_H
#define PCF_RUNTIME_TRIAL_H

#include "Runtime/Call.h"
#include "Runtime/Program.h"

#include <functional>

namespace mlir::pcf::runtime {

/// Copies the arguments to the GPU, runs the call, and copies back what it
/// wrote. Outputs and workspaces start as all ones, so that what is never
/// written shows.
std::optional<Error> runOnGpu(const Program &program, const Call &call);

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

#endif // PCF_RUNTIME_TRIAL_H
