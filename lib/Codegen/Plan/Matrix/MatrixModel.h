#ifndef PCF_CODEGEN_PLAN_MATRIX_MATRIXMODEL_H
#define PCF_CODEGEN_PLAN_MATRIX_MATRIXMODEL_H

#include "Analysis/Operand.h"
#include "Codegen/Plan/Matrix/MatrixShape.h"

namespace mlir::pcf {

/// What a shape of a matrix kernel needs, and what it costs.
class MatrixModel {
public:
  MatrixModel(const Problem &problem, const Contraction &contraction,
              int64_t bytes);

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
  int64_t sumOverInputs(const MatrixShape &shape) const;
  int64_t getSharedBytes(const MatrixShape &shape) const;

  const Problem &problem;
  const Contraction &contraction;
  mutable linalg::LinalgOp root;
  Resources resources;
  /// Of an element in shared memory.
  int64_t bytes;
  /// By the number of the input.
  SmallVector<OperandSource, 3> sources;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_MATRIX_MATRIXMODEL_H
