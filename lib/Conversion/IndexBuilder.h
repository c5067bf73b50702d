#ifndef PCF_CONVERSION_INDEXBUILDER_H
#define PCF_CONVERSION_INDEXBUILDER_H

#include "Analysis/IndexFacts.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::pcf {

/// Builds a kernel's index arithmetic as `arith`, and leaves out what the facts
/// make needless. No op may be erased while it lives: it remembers values.
class IndexBuilder {
public:
  IndexBuilder(RewriterBase &rewriter, gpu::GPUFuncOp kernel, int64_t lanes)
      : rewriter(rewriter), loc(kernel.getLoc()), facts(kernel, lanes) {}

  /// Builds before `op`, and at its location.
  void moveTo(Operation *op);

  Value constant(int64_t value);
  Value build(OpFoldResult index);
  Value build(const LinearForm &form);
  Value build(AffineExpr expr, ValueRange dims, ValueRange symbols = {});
  template <typename OpType, typename... Operands>
  Value build(Operands... operands) {
    return simplify(rewriter.createOrFold<OpType>(loc, operands...));
  }
  LinearForm multiply(const LinearForm &a, const LinearForm &b);

  /// `value`, or a simpler value that the facts show to be equal.
  Value simplify(Value value);

  /// Computes `value` again as the lane `lane` of this wave has it. Null if it
  /// depends on more than index arithmetic.
  Value buildForLane(Value value, Value lane);

  RewriterBase &rewriter;
  Location loc;
  IndexFacts facts;

private:
  Value loadForLane(pcf_gpu::LoadOp load, Value lane);
  Value buildDivision(AffineExprKind kind, Value lhs, Value rhs);
};

/// Replaces the affine ops of `kernel` with `arith`, and simplifies its
/// indices.
void simplifyIndices(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                     int64_t lanes);

} // namespace mlir::pcf

#endif // PCF_CONVERSION_INDEXBUILDER_H
