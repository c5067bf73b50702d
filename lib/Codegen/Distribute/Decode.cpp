// Narrow factors travel as bytes, and are widened a word at a time:
//
//   %bytes = vector.transfer_read %w[%row, %half_k], %zero : vector<1x16xi8>
//   %weights = pcf_gpu.decode %bytes as i4 : vector<1x16xi8> to
//   vector<1x32xf16>

#include "Analysis/ElementTypes.h"
#include "Analysis/Nibbles.h"
#include "Codegen/Distribute/Tile.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

static VectorType scaleRows(Value vector, Type element, int64_t times,
                            int64_t over) {
  auto shape = llvm::to_vector(cast<VectorType>(vector.getType()).getShape());
  shape.back() = shape.back() * times / over;
  return VectorType::get(shape, element);
}

Value pcf::readBytes(LaneBuilder &lane, const Factor &factor,
                     const LaneBuilder::Point &point, ArrayRef<int64_t> shape,
                     ArrayRef<unsigned> lastLoops, bool mayOverrun) {
  OpOperand *input = lane.root.getDpsInputOperand(factor.input);
  if (std::optional<Nibbles> nibbles = Nibbles::match(input->get())) {
    LaneBuilder::Point first = point;
    auto bytes = llvm::to_vector(shape);
    first[lastLoops.back()] = first[lastLoops.back()].floorDiv(2);
    bytes[lastLoops.back()] /= 2;
    return lane.read(nibbles->buildView(lane.rewriter, lane.loc), input, first,
                     bytes, lastLoops, mayOverrun);
  }
  Value codes = lane.read(input, point, shape, lastLoops, mayOverrun);
  return isPacked(factor.type)
             ? vector::BitCastOp::create(
                   lane.rewriter, lane.loc,
                   scaleRows(codes, lane.rewriter.getI8Type(), 1, 2), codes)
             : codes;
}

bool pcf::canDecode(LaneBuilder &lane, const Factor &factor, unsigned loop,
                    int64_t run, Type type) {
  return factor.decodesTo(type) &&
         run * factor.type.getIntOrFloatBitWidth() % 32 == 0 &&
         getInnermostLoop(lane.root,
                          lane.root.getDpsInputOperand(factor.input)) == loop;
}

Value pcf::decode(LaneBuilder &lane, const Factor &factor, Value bytes,
                  Type type) {
  std::optional<Nibbles> nibbles =
      Nibbles::match(lane.root->getOperand(factor.input));
  return pcf_gpu::DecodeOp::create(
      lane.rewriter, lane.loc,
      scaleRows(bytes, type, 8, factor.type.getIntOrFloatBitWidth()), bytes,
      factor.type, factor.isUnsigned, nibbles && nibbles->isHighFirst,
      factor.zero);
}
