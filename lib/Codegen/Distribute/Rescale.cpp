// Keeps subnormal factors from an instruction that would flush them. A power of
// two changes no bit of a product or a sum, unless something overflows:
//
//   sums = loop { stage a * 1024; stage b * 1024; contract } / 1024^2
//   if a sum of the wave is not finite:
//     sums = loop { read a; read b; contract in f32 }

#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/LayoutDims.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;
using Factors = ArrayRef<std::array<const SharedTile *, 2>>;

/// bf16 has the range of its sums, and gets enough to make those normal too.
static int getExponent(LaneBuilder &lane, const SharedTile &tile) {
  Type type = getElementTypeOrSelf(tile.ref);
  if (!lane.plan.getRedo() || tile.decoded || tile.factor.type != type)
    return 0;
  return type.isF16() ? 10 : 12;
}

static Value buildNumber(LaneBuilder &lane, Type type, double number) {
  TypedAttr scalar = FloatAttr::get(getElementTypeOrSelf(type), number);
  auto vector = dyn_cast<VectorType>(type);
  return arith::ConstantOp::create(
      lane.rewriter, lane.loc,
      vector ? DenseElementsAttr::get(vector, scalar) : scalar);
}

static Value multiply(LaneBuilder &lane, Value value, int exponent) {
  return arith::MulFOp::create(
      lane.rewriter, lane.loc, value,
      buildNumber(lane, value.getType(), std::ldexp(1.0, exponent)));
}

Value pcf::rescale(LaneBuilder &lane, const SharedTile &tile, Value factor) {
  int exponent = getExponent(lane, tile);
  if (!exponent || tile.factor.type.isF16())
    return exponent ? multiply(lane, factor, exponent) : factor;
  // The product is exact, so its upper half needs no rounding.
  ImplicitLocOpBuilder builder(lane.loc, lane.rewriter);
  auto type = cast<VectorType>(factor.getType());
  VectorType words = type.clone(builder.getI32Type());
  Value wide =
      arith::ExtFOp::create(builder, type.clone(builder.getF32Type()), factor);
  Value bits =
      arith::BitcastOp::create(builder, words, multiply(lane, wide, exponent));
  bits = arith::ShRUIOp::create(
      builder, bits, createScalarOrSplatConstant(builder, lane.loc, words, 16));
  return arith::BitcastOp::create(
      builder, type,
      arith::TruncIOp::create(builder, type.clone(builder.getI16Type()), bits));
}

/// One block of the fragments that the redo takes at `step`, from memory.
static Value readFragments(LaneBuilder &lane, const SharedTile &tile,
                           int64_t block, const LaneBuilder::Point &step) {
  pcf_gpu::Instruction redo = lane.plan.getRedo().describe();
  assert(redo.getOperandElements() == 1 && "a lane has one k of each row");
  MLIRContext *context = lane.rewriter.getContext();
  AffineExpr part = redo.lhs.layout.at(getAffineDimExpr(1, context)).back();
  Layout depth{{tile.fragments.domain[kWaveDim], redo.getLanes()},
               AffineMap::get(2, 0, part)};
  SmallVector<int64_t> single(lane.tile.size(), 1);
  SmallVector<Value> elements;
  for (int64_t fragment : llvm::seq(tile.fragments.domain[kPieceRowDim])) {
    LaneBuilder::Point point = step;
    point[tile.depth.back()] =
        point[tile.depth.back()] + lane.locate(depth, {}).front();
    lane.advance(point, tile.rows,
                 lane.locate(tile.fragments, {block, fragment}).front());
    Value read = lane.read(lane.root.getDpsInputOperand(tile.factor.input),
                           point, single, {}, /*mayOverrun=*/true);
    SmallVector<int64_t> first(cast<VectorType>(read.getType()).getRank(), 0);
    elements.push_back(tile.factor.convert(
        lane.rewriter, lane.loc,
        vector::ExtractOp::create(lane.rewriter, lane.loc, read, first),
        redo.lhs.type));
  }
  return vector::FromElementsOp::create(
      lane.rewriter, lane.loc,
      VectorType::get({std::ssize(elements), 1}, redo.lhs.type), elements);
}

static SmallVector<Value> contractAgain(LaneBuilder &lane, Factors factors,
                                        const LaneBuilder::Point &step,
                                        ValueRange sums) {
  DenseMap<std::pair<const SharedTile *, int64_t>, Value> fragments;
  auto getFragments = [&](const SharedTile *tile, int64_t block) {
    Value &known = fragments[{tile, block}];
    return known = known ? known : readFragments(lane, *tile, block, step);
  };
  SmallVector<Value> next;
  for (auto [rows, columns] : factors)
    for (int64_t rowBlock : llvm::seq(rows->fragments.domain[kPieceDim]))
      for (int64_t columnBlock :
           llvm::seq(columns->fragments.domain[kPieceDim])) {
        Value lhs = getFragments(columns, columnBlock),
              rhs = getFragments(rows, rowBlock);
        next.push_back(pcf_gpu::MmaOp::create(lane.rewriter, lane.loc,
                                              lane.plan.getRedo(), lhs, rhs,
                                              sums[next.size()], false, false));
      }
  return next;
}

void pcf::unscale(LaneBuilder &lane, Factors factors,
                  MutableArrayRef<Tile> sums) {
  SmallVector<Value> registers;
  for (auto [pair, tile] : llvm::zip_equal(factors, sums))
    for (Value block : tile.registers)
      registers.push_back(
          multiply(lane, block,
                   -getExponent(lane, *pair[0]) - getExponent(lane, *pair[1])));
  // The lanes of a wave multiply together, so they must agree.
  Value probe = gpu::SubgroupReduceOp::create(lane.rewriter, lane.loc,
                                              probeFinite(lane, registers),
                                              gpu::AllReduceOperation::ADD,
                                              /*uniform=*/true);
  registers =
      redoIfNaN(lane, probe, factors.front()[0]->depth,
                lane.plan.getRedo().describe().depth, registers,
                [&](const LaneBuilder::Point &step, ValueRange carried) {
                  return contractAgain(lane, factors, step, carried);
                });
  ArrayRef<Value> results = registers;
  for (Tile &tile : sums)
    for (Value &block : tile.registers)
      block = results.consume_front();
}
