// Products of runs that a lane has loaded itself.

#include "Analysis/ElementTypes.h"
#include "Codegen/Distribute/Tile.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

static Value addDotProduct(LaneBuilder &lane, Contraction::Product product,
                           ArrayRef<Value> runs, Value sum) {
  RewriterBase &rewriter = lane.rewriter;
  for (Factor *factor : {&product.row, &product.column})
    if (Type loaded = getElementTypeOrSelf(runs[factor->input]);
        loaded != factor->type)
      *factor = {factor->input, loaded,        false, 0,
                 factor->scale, factor->offset};
  // A contraction widens signed factors of one type itself, so that a target
  // can use its dot-product instructions.
  Type type = product.row.type;
  if (type != product.column.type || product.row.isUnsigned ||
      product.column.isUnsigned || isSmallFloat(type) || type.isInteger(1) ||
      type.isInteger() != sum.getType().isInteger())
    type = sum.getType();
  auto getRun = [&](const Factor &factor) {
    return factor.convert(rewriter, lane.loc, runs[factor.input], type);
  };
  auto multiply = [&](Value lhs, Value rhs, Value first) -> Value {
    AffineExpr k = rewriter.getAffineDimExpr(0);
    return vector::ContractionOp::create(
        rewriter, lane.loc, lhs, rhs, first,
        ArrayRef<ArrayRef<AffineExpr>>{k, k, {}},
        ArrayRef(vector::IteratorType::reduction));
  };
  auto [row, column] = product;
  Value lhs = getRun(row), rhs = getRun(column);

  auto add = [&](Value a, Value b,
                 std::array<std::optional<unsigned>, 2> scales) {
    Value factor;
    for (std::optional<unsigned> input : scales)
      if (input) {
        Value scale = convertScalarToDtype(rewriter, lane.loc, runs[*input],
                                           sum.getType(), false);
        factor = factor
                     ? arith::MulFOp::create(rewriter, lane.loc, factor, scale)
                     : scale;
      }
    if (!factor)
      return sum = multiply(a, b, sum);
    Value zero = arith::ConstantOp::create(rewriter, lane.loc,
                                           rewriter.getZeroAttr(sum.getType()));
    return sum = math::FmaOp::create(rewriter, lane.loc, multiply(a, b, zero),
                                     factor, sum);
  };
  add(lhs, rhs, {row.scale, column.scale});
  if (!row.offset && !column.offset)
    return sum;
  Value ones = arith::ConstantOp::create(rewriter, lane.loc,
                                         rewriter.getOneAttr(lhs.getType()));
  return row.offset ? add(ones, rhs, {row.offset, column.scale})
                    : add(lhs, ones, {row.scale, column.offset});
}

void pcf::contract(LaneBuilder &lane, ArrayRef<Contraction::Product> products,
                   ArrayRef<Tile> inputs, const Box &box, unsigned depth,
                   MutableArrayRef<Tile> sums) {
  for (auto [index, output] : llvm::enumerate(box.listOutputs(lane.root))) {
    SmallVector<Value> runs = getRuns(lane, inputs, depth, output);
    for (auto [product, tile] : llvm::zip_equal(products, sums))
      tile.registers[index] =
          addDotProduct(lane, product, runs, tile.registers[index]);
  }
}
