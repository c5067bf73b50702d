#ifndef PCF_CODEGEN_PLAN_MATRIX_SHAPEBUILDER_H
#define PCF_CODEGEN_PLAN_MATRIX_SHAPEBUILDER_H

#include "Codegen/Plan/Matrix/MatrixModel.h"

namespace mlir::pcf {

/// Completes a tile to the shape of a matrix kernel: its instruction, its K
/// step, its waves and its stages. The shape may still be too much for the
/// chip.
class ShapeBuilder {
public:
  using Tile = SmallVector<int64_t>;

  ShapeBuilder(const Problem &problem, const Contraction &contraction)
      : problem(problem), contraction(contraction), root(problem.root),
        resources(problem.target.getResources()),
        instructions(findInstructions(problem, contraction)),
        model(problem, contraction) {}

  /// With these sides, unless the plan gives others.
  Tile makeTile(int64_t rows, int64_t columns) const;
  /// Spreads at most `depth` over the reductions, in powers of two.
  void setDepth(Tile &tile, int64_t depth) const;
  /// The elements in a cache line, of what the instruction takes or of the
  /// narrowest factor.
  int64_t getLineDepth(bool ofNarrowest) const;
  /// An entry of the given tile or hint, or 0.
  int64_t getGiven(DenseI64ArrayAttr sizes, unsigned loop) const;

  void chooseWaves(MatrixShape &shape, std::optional<int64_t> waves) const;
  MatrixShape complete(const Tile &tile) const;
  /// Takes the K step from the plan, the options or the caller's own K loop, or
  /// else the longest that fits.
  MatrixShape completeWithDepth(Tile tile) const;
  /// Gives each wave one of the caller's inner tiles, if those suit waves.
  MatrixShape completeWithHints(Tile tile) const;
  /// Each narrow load holds a register, an address and a mask.
  bool hasManyNarrowLoads(const MatrixShape &shape) const;

  const Problem &problem;
  const Contraction &contraction;
  mutable linalg::LinalgOp root;
  Resources resources;
  SmallVector<pcf_gpu::InstructionAttrInterface> instructions;
  MatrixModel model;

private:
  bool mayDecode() const;

  /// The grid of the caller's inner tiles, while that is being tried.
  mutable std::optional<std::array<int64_t, 2>> hintedWaves;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_MATRIX_SHAPEBUILDER_H
