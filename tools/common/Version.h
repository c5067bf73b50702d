#ifndef PCF_TOOLS_COMMON_VERSION_H
#define PCF_TOOLS_COMMON_VERSION_H

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::pcf {

inline void printVersion(llvm::raw_ostream &out) {
  out << "pcf-mlir " PCF_VERSION ", with LLVM " LLVM_VERSION_STRING "\n";
}

} // namespace mlir::pcf

#endif // PCF_TOOLS_COMMON_VERSION_H
