// The pcf_gpu dialect: matrix instructions, scheduling, plans and layouts.

#ifndef PCF_DIALECT_PCFGPU_PCFGPU_H
#define PCF_DIALECT_PCFGPU_PCFGPU_H

#include "pcf/Dialect/PCF/IR/PCF.h"
#include "pcf/Layout/Layout.h"

#include "mlir/Support/ThreadLocalCache.h"

namespace mlir::pcf_gpu {

/// A matrix instruction: `acc[r][c] += lhs[r][k] * rhs[c][k]`, summed over k.
struct Instruction {
  /// Both operands have `side` rows and `depth` columns.
  int64_t side, depth;
  Type lhsType, rhsType, accType;
  /// (lane) -> (row, part): a lane holds one of the equal parts of a row.
  pcf::Layout operand;
  /// (lane, element) -> (r, c)
  pcf::Layout result;

  int64_t getLanes() const { return operand.domain.front(); }
  int64_t getOperandElements() const { return side * depth / getLanes(); }
  int64_t countFlops() const { return 2 * side * side * depth; }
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
