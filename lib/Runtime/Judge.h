// Whether a result is at least as accurate as its program.

#ifndef PCF_RUNTIME_JUDGE_H
#define PCF_RUNTIME_JUDGE_H

#include "Runtime/Array.h"

namespace mlir::pcf::runtime {

/// What a program gives for one of its results.
struct Expected {
  Array written;
  /// What it gives with all floats in f64, if that is known. There are two if
  /// it rounds sums to integers or fp8: with near ties broken down, and up.
  std::vector<Array> wide;
};

/// Describes the first element of `got` that is further from what is expected
/// than one rounding and what the program as written loses, if there is one.
std::optional<std::string> findMismatch(const Array &got,
                                        const Expected &expected);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_JUDGE_H
