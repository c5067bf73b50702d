#ifndef PCF_CODEGEN_PLAN_MATRIX_TILECHOOSER_H
#define PCF_CODEGEN_PLAN_MATRIX_TILECHOOSER_H

#include "Codegen/Plan/Matrix/ShapeBuilder.h"

namespace mlir::pcf {

/// Searches the tiles of a matrix kernel whose caller has left them open.
class TileChooser : public ShapeBuilder {
public:
  using ShapeBuilder::ShapeBuilder;

  /// The fastest, or after spills one that needs fewer registers.
  MatrixShape chooseTile() const;
  /// All that are worth a trial, the fastest first.
  SmallVector<Candidate, 0> list() const;
  /// The last resort: small tiles, spread over ever more waves.
  MatrixShape findLeanest() const;

private:
  SmallVector<Tile, 0> listFittingTiles() const;
  bool hasGoodLoop(const MatrixShape &shape) const;
  SmallVector<MatrixShape, 0> listUsualShapes() const;
  void addRings(MatrixShape shape, SmallVectorImpl<MatrixShape> &rings) const;
  SmallVector<MatrixShape, 0> listRings() const;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_MATRIX_TILECHOOSER_H
