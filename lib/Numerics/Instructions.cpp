#include "Analysis/ElementTypes.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Numerics/Numerics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

static double countOp(Operation *op, const Target &target) {
  // An address, its bounds and a load for each element.
  constexpr double kGather = 4, kIntegerDivision = 20, kDivisionByConstant = 3;
  if (std::optional<int64_t> count = target.countInstructions(op))
    return static_cast<double>(*count);
  // A sign is a modifier of the next instruction.
  if (!op->getNumResults() || op->getNumRegions() ||
      isa<arith::BitcastOp, arith::IndexCastOp, arith::IndexCastUIOp,
          arith::TruncIOp, arith::NegFOp, math::AbsFOp>(op))
    return 0;
  if (isa<tensor::ExtractOp>(op))
    return kGather;
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
          arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op))
    return getConstantIntValue(op->getOperand(1)) ? kDivisionByConstant
                                                  : kIntegerDivision;
  Type type = op->getResult(0).getType();
  bool isPacked =
      isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, math::FmaOp>(op) &&
      target.hasPackedArithmetic(type);
  if (isPacked)
    return 0.5;
  // Two widenings, the op and a rounding.
  return type.isFloat(16) && !isa<CastOpInterface, arith::SelectOp>(op) ? 4 : 1;
}

double pcf::countInstructions(linalg::LinalgOp op, const Target &target) {
  OwningOpRef<linalg::LinalgOp> copy(cast<linalg::LinalgOp>(op->clone()));
  IRRewriter rewriter(op.getContext());
  legalizeFloats(rewriter, *copy, target);
  eraseDeadOps(rewriter, *copy);

  // What is the same for all points is computed once.
  Block &body = *copy.get().getBlock();
  DenseSet<Value> varying(body.args_begin(), body.args_end());
  double count = 0;
  body.walk([&](Operation *nested) {
    auto loop = nested->getParentOfType<scf::ForOp>();
    if (!loop && !nested->getNumRegions() && !isa<linalg::IndexOp>(nested) &&
        llvm::none_of(nested->getOperands(),
                      [&](Value value) { return varying.contains(value); }))
      return;
    varying.insert_range(nested->getResults());
    std::optional<APInt> trips =
        loop ? loop.getStaticTripCount() : std::nullopt;
    count += countOp(nested, target) * (trips ? trips->roundToDouble() : 1);
  });
  return count;
}
