#ifndef PCF_CODEGEN_PLAN_PLAN_H
#define PCF_CODEGEN_PLAN_PLAN_H

#include "Analysis/Contraction.h"
#include "Analysis/Sizes.h"
#include "Codegen/Plan/Cost.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pcf {

/// The rows of tiles that neighbouring workgroups of a matrix kernel share.
constexpr int64_t kUsualBand = 4;

/// The most of a row that a lane keeps in registers. Elements that it loads one
/// by one count twice.
constexpr int64_t kMaxHeldElements = 32;

/// The best plan of one strategy, but for the split and the grid.
struct Candidate {
  PlanFields plan;
  Cost cost;
};

/// The strategy that was asked for, by name or by a field that only it has.
std::optional<pcf_gpu::Strategy> getAskedStrategy(const PlanFields &given);

/// Fails unless the root can be planned, and what is given is in range.
LogicalResult checkGiven(const Problem &problem);
/// Fails unless `plan` has all that was given.
LogicalResult checkKept(const Problem &problem, const PlanFields &plan);

/// Why `contraction` cannot use matrix instructions, if it cannot.
std::optional<std::string> findMatrixObstacle(const Problem &problem,
                                              const Contraction &contraction);

/// Whether each element of the largest input of a `Reduction` is used only a
/// few times, so that reading it is most of the work.
bool isSkinny(const Problem &problem);

/// Why not even the smallest tile fits the chip, if it does not.
std::optional<std::string> findMatrixExcess(const Problem &problem,
                                            const Contraction &contraction);
/// Says why narrow inputs cannot have an instruction of their own width, if
/// they cannot.
void warnOfWidening(linalg::LinalgOp root, const Target &target);
FailureOr<Candidate> planMatrix(const Problem &problem,
                                const Contraction &contraction);
FailureOr<Candidate> planReduce(const Problem &problem);
FailureOr<Candidate> planParallel(const Problem &problem);
FailureOr<Candidate> planRows(const Problem &problem);

/// Whether an elementwise `root` should make its reductions along `columns`
/// itself.
bool suitsRows(linalg::LinalgOp root, ArrayRef<unsigned> columns,
               const Target &target);

/// The plans that a strategy would choose among, without their layouts.
SmallVector<Candidate, 0> listMatrixPlans(const Problem &problem,
                                          const Contraction &contraction);
SmallVector<Candidate, 0> listReducePlans(const Problem &problem);

/// The matrix plans whose waves have roles: the best that keeps what is given,
/// if any does, and all of those without their layouts.
std::optional<Candidate> planRoles(const Problem &problem,
                                   const Contraction &contraction);
SmallVector<Candidate, 0> listRolePlans(const Problem &problem,
                                        const Contraction &contraction);

/// The best plan of any strategy that keeps what is given, with its split and
/// its grid.
FailureOr<Candidate> planRoot(Problem problem);

/// The model's time for a kernel that has been planned but not yet split, with
/// the launches.
struct Estimate {
  double seconds, joinSeconds;
};
std::optional<Estimate> estimateKernel(pcf_gpu::KernelOp kernel,
                                       const Target &target,
                                       SizeEvaluator &sizes);

/// Completes the plans of the roots of `function`. Gives the names that its
/// kernels will have once its reductions are split.
FailureOr<SmallVector<std::string>> planKernels(func::FuncOp function,
                                                const Target &target,
                                                const PlanOptions &options);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_PLAN_H
