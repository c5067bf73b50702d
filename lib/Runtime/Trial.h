// Trying out a program with arrays that live on the host.

#ifndef PCF_RUNTIME_TRIAL_H
#define PCF_RUNTIME_TRIAL_H

#include "Runtime/Call.h"
#include "Runtime/Program.h"

namespace mlir::pcf::runtime {

/// Copies the arguments to the GPU, runs the call, and copies back what it
/// wrote. Outputs and workspaces start as all ones, so that what is never
/// written shows.
std::optional<Error> runOnGpu(const Program &program, const Call &call);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_TRIAL_H
