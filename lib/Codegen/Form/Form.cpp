#include "Codegen/Form/Form.h"

#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/TensorSizes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace mlir::pcf;

LogicalResult pcf::formKernels(RewriterBase &rewriter, func::FuncOp function) {
  eraseDeadOps(rewriter, function);
  if (failed(checkSupported(function)) ||
      failed(tensorize(rewriter, function)) ||
      failed(decompose(rewriter, function)) ||
      failed(adoptTiling(rewriter, function)) ||
      failed(unifySizes(rewriter, function)))
    return failure();
  splitJoins(rewriter, function);
  // Tiling makes a slice for each use, which would hide that ops share an
  // input.
  DominanceInfo dominance(function);
  eliminateCommonSubExpressions(rewriter, dominance, function);
  eraseDeadOps(rewriter, function);
  if (failed(markRoots(rewriter, function.front())))
    return failure();
  resolveSizes(rewriter, function);
  eraseDeadOps(rewriter, function);
  return success();
}
