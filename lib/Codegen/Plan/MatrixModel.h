#ifndef PCF_CODEGEN_PLAN_MATRIXMODEL_H
#define PCF_CODEGEN_PLAN_MATRIXMODEL_H

#include "Codegen/Plan/MatrixShape.h"

namespace mlir::pcf {

/// What a shape of a matrix kernel needs, and what it costs.
class MatrixModel {
public:
  MatrixModel(const Problem &problem, const Contraction &contraction,
              int64_t bytes)
      : problem(problem), contraction(contraction), root(problem.root),
        resources(problem.target.getResources()), bytes(bytes) {}

  /// Why the shape cannot work, if it cannot.
  std::optional<std::string> findExcess(const MatrixShape &shape) const;
  int64_t estimateRegisters(const MatrixShape &shape) const;
  int64_t countNarrowLoads(const MatrixShape &shape,
                           bool withOddRows = false) const;
  bool canCopyDirectly(const MatrixShape &shape) const;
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
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_MATRIXMODEL_H
