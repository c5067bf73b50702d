#ifndef PCF_CODEGEN_PLAN_MATRIX_MATRIXMODEL_H
#define PCF_CODEGEN_PLAN_MATRIX_MATRIXMODEL_H

#include "Analysis/Operand.h"
#include "Codegen/Plan/Matrix/MatrixShape.h"

namespace mlir::pcf {

/// What a shape of a matrix kernel needs, and what it costs.
class MatrixModel {
public:
  MatrixModel(const Problem &problem, const Contraction &contraction);

  /// Why an instruction cannot take the steps of the tile, if it cannot.
  std::optional<std::string>
  findMismatch(const MatrixShape &shape,
               const pcf_gpu::Instruction &instruction) const;
  /// Why the shape cannot work, if it cannot.
  std::optional<std::string> findExcess(const MatrixShape &shape) const;
  int64_t estimateRegisters(const MatrixShape &shape) const;
  int64_t countNarrowLoads(const MatrixShape &shape,
                           bool withOddRows = false) const;
  bool canCopyDirectly(const MatrixShape &shape) const;
  bool canCopyDirectly(const MatrixShape &shape, const Factor &factor) const;
  pcf_gpu::Schedule chooseSchedule(const MatrixShape &shape) const;
  Cost estimate(const MatrixShape &shape) const;

private:
  Feed getFeed(const MatrixShape &shape, unsigned input) const {
    return Feed::of(problem, contraction, shape, input);
  }
  int64_t getStepBytes(const MatrixShape &shape,
                       bool withSpareRows = false) const;
  double countVectorWork(const MatrixShape &shape) const;
  int64_t getSharedBytes(const MatrixShape &shape) const;

  const Problem &problem;
  const Contraction &contraction;
  mutable linalg::LinalgOp root;
  Resources resources;
  /// By the number of the input.
  SmallVector<OperandSource, 3> sources;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_MATRIX_MATRIXMODEL_H
