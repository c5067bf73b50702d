// The pcf_gpu dialect: matrix instructions, scheduling, plans and layouts.

#ifndef PCF_DIALECT_PCFGPU_PCFGPU_H
#define PCF_DIALECT_PCFGPU_PCFGPU_H

#include "pcf/Dialect/PCF/IR/PCF.h"
#include "pcf/Layout/Layout.h"

#include "mlir/Support/ThreadLocalCache.h"

namespace mlir::pcf_gpu {

/// A matrix instruction: `acc[r][c] += lhs[r][k] * rhs[c][k]`, summed over k.
struct Instruction {
  /// One fragment of an operand.
  struct Operand {
    Type type;
    int64_t rows;
    /// (lane) -> (row, part): a lane holds one of the equal parts of a row.
    pcf::Layout layout;
  };

  Operand lhs, rhs;
  Type accType;
  /// The elements of a row, and the parts that it is cut into.
  int64_t depth, parts;
  /// (lane, element) -> (r, c), for one fragment of each operand.
  pcf::Layout result;
  /// If set, the parts of a row should take turns in runs of this length, and
  /// each instruction's depth be read by itself. That is a matter of speed.
  int64_t run = 0;
  /// How many fragments of `rhs` it takes at once, one after the other. `acc`
  /// has as many.
  int64_t rhsFragments = 1;
  /// False if plain arithmetic stands in for an instruction.
  bool usesMatrixUnit = true;

  int64_t getLanes() const { return result.domain.front(); }
  int64_t getOperandElements() const { return depth / parts; }
  int64_t countFlops() const {
    return 2 * lhs.rows * rhs.rows * rhsFragments * depth;
  }
  int64_t getResultElements() const { return result.domain.back(); }
};

} // namespace mlir::pcf_gpu

#include "pcf/Dialect/PCFGPU/PCFGPUEnums.h.inc"
#include "pcf/Dialect/PCFGPU/PCFGPUInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "pcf/Dialect/PCFGPU/PCFGPUAttrs.h.inc"

#include "pcf/Dialect/PCFGPU/PCFGPUDialect.h.inc"

#define GET_OP_CLASSES
#include "pcf/Dialect/PCFGPU/PCFGPUOps.h.inc"

namespace mlir::pcf_gpu {

/// The `pcf_gpu.plan` of `op`, or null.
PlanAttr getPlan(Operation *op);
void setPlan(Operation *op, PlanAttr plan);

/// The `pcf_gpu.layout` of `op`, or null.
LayoutAttr getLayout(Operation *op);
void setLayout(Operation *op, LayoutAttr layout);

} // namespace mlir::pcf_gpu

#endif // PCF_DIALECT_PCFGPU_PCFGPU_H
