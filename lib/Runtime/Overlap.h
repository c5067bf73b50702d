#ifndef PCF_RUNTIME_OVERLAP_H
#define PCF_RUNTIME_OVERLAP_H

#include "Runtime/Binding.h"

namespace mlir::pcf::runtime {

/// Refuses a buffer that is written and has a byte twice, or in common with
/// another. Views that interleave, such as two halves of each row, are apart.
std::optional<Error> checkOverlaps(const Binding &binding,
                                   std::span<void *const> pointers);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_OVERLAP_H
