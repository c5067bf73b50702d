// A narrow sum is made in f32, and rounded once:
//
//   %r = matmul outs(%c : f16)  =>  %w = matmul outs(copy %c to f32)
//                                   %r = copy %w to f16

#include "Analysis/Contraction.h"
#include "Analysis/Reduction.h"
#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/TensorSizes.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::pcf;

static bool isNarrowSum(linalg::LinalgOp op, unsigned result) {
  auto type = dyn_cast<FloatType>(getElementTypeOrSelf(op->getResult(result)));
  return type && type.getWidth() < 32 &&
         (isa_and_present<arith::AddFOp>(findCombiner(op, result)) ||
          matchProduct(op, result));
}

static Value convertTensor(OpBuilder &builder, Location loc, Value tensor,
                           Type element) {
  auto type = cast<RankedTensorType>(tensor.getType());
  ResultSpec shape = getUntiedResult(builder, loc, type.clone(element),
                                     buildSizes(builder, loc, tensor));
  Value empty =
      tensor::EmptyOp::create(builder, loc, shape.type, shape.dynamicSizes);
  // A fill lets later stages see that a sum starts from zero.
  if (auto constant = dyn_cast_if_present<FloatAttr>(
          dyn_cast_if_present<Attribute>(getSplat(tensor)))) {
    Value wide = arith::ConstantOp::create(
        builder, loc, FloatAttr::get(element, constant.getValueAsDouble()));
    return linalg::FillOp::create(builder, loc, wide, empty).getResult(0);
  }
  return linalg::CopyOp::create(builder, loc, tensor, empty).getResult(0);
}

/// The next value of a narrow sum, in f32. A product is not rounded.
static Value addInF32(OpBuilder &body, linalg::LinalgOp op, unsigned result,
                      const IRMapping &mapping, Value sum) {
  Location loc = op.getLoc();
  auto widen = [&](Value value) -> Value {
    return arith::ExtFOp::create(body, loc, sum.getType(),
                                 mapping.lookupOrDefault(value));
  };
  Value term;
  if (std::optional<std::array<Value, 2>> factors = matchProduct(op, result)) {
    Value lhs = widen((*factors)[0]);
    term = arith::MulFOp::create(
        body, loc, lhs,
        (*factors)[0] == (*factors)[1] ? lhs : widen((*factors)[1]));
  } else {
    term = widen(getFoldedTerm(op, result));
  }
  return arith::AddFOp::create(body, loc, sum, term);
}

static void widen(RewriterBase &rewriter, linalg::LinalgOp op) {
  auto narrow = llvm::filter_to_vector(
      llvm::seq(op->getNumResults()),
      [&](unsigned result) { return isNarrowSum(op, result); });
  if (narrow.empty())
    return;
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  auto inits = llvm::to_vector_of<Value>(op.getDpsInits());
  for (unsigned result : narrow)
    inits[result] =
        convertTensor(rewriter, loc, inits[result], rewriter.getF32Type());
  auto wide = linalg::GenericOp::create(
      rewriter, loc, ValueRange(inits).getTypes(), op.getDpsInputs(), inits,
      op.getIndexingMapsArray(), op.getIteratorTypesArray(),
      [&](OpBuilder &body, Location, ValueRange arguments) {
        IRMapping mapping;
        mapping.map(op.getBlock()->getArguments(), arguments);
        for (Operation &nested : *op.getBlock())
          body.clone(nested, mapping);
        Operation *yield = body.getBlock()->getTerminator();
        body.setInsertionPoint(yield);
        for (unsigned result : narrow)
          yield->setOperand(result,
                            addInF32(body, op, result, mapping,
                                     arguments[op.getNumDpsInputs() + result]));
      });
  eraseDeadOps(rewriter, wide);
  if (pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(op))
    pcf_gpu::setPlan(wide, plan);
  auto results = llvm::to_vector_of<Value>(wide.getResults());
  for (unsigned result : narrow)
    results[result] =
        convertTensor(rewriter, loc, results[result],
                      getElementTypeOrSelf(op->getResult(result)));
  rewriter.replaceOp(op, results);
}

void pcf::widenSums(RewriterBase &rewriter, Block &block) {
  for (auto op : llvm::to_vector(block.getOps<linalg::LinalgOp>()))
    if (op.hasPureTensorSemantics() && op.getNumReductionLoops())
      widen(rewriter, op);
}
