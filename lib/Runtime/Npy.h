// NumPy's .npy format.

#ifndef PCF_RUNTIME_NPY_H
#define PCF_RUNTIME_NPY_H

#include "Runtime/Array.h"

namespace mlir::pcf::runtime {

/// Reads a file's contents as an array of `type`. NumPy has no names for bf16
/// and fp8, so those may be stored as raw bytes or as unsigned integers.
Result<Array> parseNpy(std::string_view contents, const ElementType &type);

std::string printNpy(const Array &array);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_NPY_H
