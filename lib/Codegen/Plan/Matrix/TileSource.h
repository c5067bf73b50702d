#ifndef PCF_CODEGEN_PLAN_MATRIX_TILESOURCE_H
#define PCF_CODEGEN_PLAN_MATRIX_TILESOURCE_H

#include "Analysis/Operand.h"
#include "Support/AffineBuilder.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::pcf {

/// An input of a root as boxes of a tensor in memory that is the same for all
/// workgroups. Between the two may lie the slices of a tiling, and a gather by
/// indices that are the same over a tile.
struct TileSource {
  Value whole;
  /// For each dimension of `whole`, the loop that walks it, if any.
  SmallVector<std::optional<unsigned>> loops;

  /// For a root with this `tile`. Nothing unless a box is aligned, and ends
  /// with zeros wherever a reduction does.
  static std::optional<TileSource> find(OpOperand *input,
                                        ArrayRef<int64_t> tile);

  /// Nothing unless it is a gather whose indices are the same in all steps, or
  /// a window with whole rows. Lanes can then find their rows, and copy them as
  /// any others.
  static std::optional<TileSource> findRows(OpOperand *input,
                                            ArrayRef<int64_t> tile);

  /// The indices into `whole` of a point of the root's loops.
  SmallVector<Value> locate(OpBuilder &builder, AffineBuilder &math,
                            ArrayRef<AffineExpr> point) const;

  OpOperand *input;
  /// From the input inward.
  SmallVector<tensor::ExtractSliceOp> slices;
  /// The one read of the gather's body.
  tensor::ExtractOp gather;
  /// Or else the indices of a window.
  AffineMap window;

private:
  TileSource(OpOperand *input, ArrayRef<int64_t> tile);
  bool isSpanned(std::optional<unsigned> loop) const {
    return loop && tile[*loop] > 1;
  }
  bool isReduction(std::optional<unsigned> loop) const;
  bool enterSlice();
  void enterGather(const Gather &found);
  bool enterWindow();

  SmallVector<int64_t> tile;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_MATRIX_TILESOURCE_H
