// Sums that came out infinite or NaN may be the fault of a shortcut, so they
// are made again the plain way:
//
//   %sums = scf.for %k = 0 to (select %again, K, 0)
//       iter_args(select %again, 0, %sums) { ... }

#include "Codegen/Distribute/Tile.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

Value pcf::probeFinite(LaneBuilder &lane, ValueRange registers) {
  ImplicitLocOpBuilder builder(lane.loc, lane.rewriter);
  // Zero times such a number is NaN, and zero otherwise.
  auto type = cast<VectorType>(registers.front().getType());
  Value zero = arith::ConstantOp::create(
      builder, builder.getZeroAttr(VectorType::get(type.getShape().back(),
                                                   type.getElementType())));
  Value found = zero;
  for (Value block : registers)
    for (int64_t i : llvm::seq(type.getDimSize(0)))
      for (int64_t j : llvm::seq(type.getDimSize(1)))
        found = math::FmaOp::create(
            builder, vector::ExtractOp::create(builder, block, ArrayRef{i, j}),
            zero, found);
  return vector::ReductionOp::create(builder, vector::CombiningKind::ADD,
                                     found);
}

SmallVector<Value> pcf::redoIfNaN(LaneBuilder &lane, Value probe,
                                  ArrayRef<unsigned> depth, int64_t stride,
                                  ValueRange sums, RedoStep addStep) {
  ImplicitLocOpBuilder builder(lane.loc, lane.rewriter);
  Value again =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, probe, probe);
  auto inits = llvm::map_to_vector(sums, [&](Value sum) -> Value {
    Value zeros =
        arith::ConstantOp::create(builder, builder.getZeroAttr(sum.getType()));
    return arith::SelectOp::create(builder, again, zeros, sum);
  });
  // Loops that may not run, since a branch would copy the registers.
  SmallVector<Value> starts(depth.size(), lane.math.buildValue(0));
  SmallVector<Value> strides(depth.size(), lane.math.buildValue(1));
  strides.back() = lane.math.buildValue(stride);
  auto ends = llvm::map_to_vector(depth, [&](unsigned loop) {
    return lane.math.buildValue(lane.sizes[loop]);
  });
  ends.front() =
      arith::SelectOp::create(builder, again, ends.front(), starts.front());
  return scf::buildLoopNest(
             lane.rewriter, lane.loc, starts, ends, strides, inits,
             [&](OpBuilder &, Location, ValueRange indices,
                 ValueRange carried) {
               LaneBuilder::Point step = lane.getOrigin();
               for (auto [loop, index] : llvm::zip_equal(depth, indices))
                 step[loop] = lane.math.getExpr(index);
               return addStep(step, carried);
             })
      .results;
}
