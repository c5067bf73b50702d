#include "Codegen/Distribute/Tile.h"

#include "Analysis/ElementTypes.h"
#include "Analysis/RootLoops.h"
#include "Codegen/Plan/LayoutDims.h"
#include "Codegen/Plan/Problem.h"

using namespace mlir;
using namespace mlir::pcf;

SmallVector<SmallVector<int64_t>>
Box::listOutputs(linalg::LinalgOp root) const {
  SmallVector<SmallVector<int64_t>> outputs;
  outputs.emplace_back(shape.size(), 0);
  for (unsigned loop : getResultLoops(root))
    for (SmallVector<int64_t> output : std::exchange(outputs, {}))
      for (; output[loop] < shape[loop]; ++output[loop])
        outputs.push_back(output);
  return outputs;
}

Allocation SharedTile::allocate(pcf_gpu::PromotionAttr promotion,
                                const pcf_gpu::Instruction &instruction,
                                bool isRhs, bool isScale) {
  Builder builder(promotion.getContext());
  MLIRContext *context = builder.getContext();
  Layout layout = promotion.getShared().getValue();
  int64_t rows = layout.domain[0], depth = layout.domain[1];
  if (int64_t chunk = promotion.getRun().value_or(instruction.getRun(depth)) *
                      instruction.parts;
      chunk < depth && !isScale) {
    AffineExpr row, index, k;
    bindDims(context, row, index, k);
    layout.domain = {rows, depth / chunk, chunk};
    layout.map =
        AffineMap::get(3, 0, layout.at({row, index * chunk + k}).front());
  }
  Allocation allocation{
      RefType::get(layout.domain,
                   promotion.getElement() ? promotion.getElement()
                                          : instruction.getSide(isRhs).type,
                   SubgroupScopeAttr::get(context)),
      {{pcf_gpu::PCFGPUDialect::LayoutAttrHelper::getNameStr(),
        pcf_gpu::LayoutAttr::get(context, layout)}}};
  if (isRhs && instruction.rhsFragments == 2 && !isScale && !promotion.getRun())
    allocation.attributes.emplace_back(
        pcf_gpu::kPairedRowsAttr,
        builder.getI64IntegerAttr(instruction.getRoundDepth(depth) /
                                  instruction.parts));
  return allocation;
}

int64_t SharedTile::getDepth() const {
  return llvm::product_of(getShape().drop_front());
}

Value SharedTile::buildOffset(LaneBuilder &lane, AffineExpr row,
                              int64_t k) const {
  return lane.math.buildValue(lane.math.getExpr(slot) * shared.getSize() +
                              shared.at({row, row * 0 + k}).front());
}

std::optional<int64_t> SharedTile::getPanel() const {
  if (shared.getStep(0).front() != 1)
    return std::nullopt;
  return getDepth() * pcf_gpu::kLineBytes / getElementBytes(ref.getType());
}

SmallVector<OpFoldResult> SharedTile::locate(LaneBuilder &lane,
                                             const Layout &layout,
                                             int64_t piece,
                                             StringRef use) const {
  SmallVector<AffineExpr> start = lane.locate(layout, piece);
  std::string prefix = name + "_" + use.str();
  return {lane.math.build(start[0], prefix + "_row"),
          lane.math.build(start[1], prefix + "_k")};
}

Slice SharedTile::cutIntoChunks(LaneBuilder &lane, Slice slice,
                                int64_t firstChunk, int64_t chunks) const {
  AffineExpr k = lane.math.getExpr(slice.offsets[1]);
  int64_t chunk = cast<RefType>(ref.getType()).getShape().back();
  slice.offsets[1] = lane.math.build(k.floorDiv(chunk) + firstChunk);
  slice.offsets.push_back(lane.math.build(k % chunk));
  slice.sizes.insert(slice.sizes.begin() + 1,
                     lane.rewriter.getIndexAttr(chunks));
  slice.strides.push_back(lane.rewriter.getIndexAttr(1));
  return slice;
}

Team::Team(const Layout &layout, unsigned depth, int64_t threads)
    : depth(depth) {
  SmallVector<int64_t> thread(layout.domain.size(), 0);
  for (thread[1] = 1; thread[1] < layout.domain[kLaneDim]; thread[1] *= 2)
    if (layout.at(thread)[depth])
      laneBits.push_back(static_cast<int32_t>(thread[1]));
  waves = threads >> laneBits.size();
}
