// Takes the place of Link.cpp in a build without lld.

#include "Target/AMDGPU/AMDGPU.h"

using namespace mlir;

FailureOr<SmallVector<char, 0>> pcf::amd::link(ArrayRef<StringRef>,
                                               Location loc) {
  return emitError(loc,
                   "pcf-mlir was built without lld, so it cannot make a code "
                   "object; stop at ROCDL, or build with PCF_ENABLE_LLD");
}
