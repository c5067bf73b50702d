#ifndef PCF_CODEGEN_PLAN_PLAN_H
#define PCF_CODEGEN_PLAN_PLAN_H

#include "Analysis/Contraction.h"
#include "Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pcf {

/// No side of a tile may be larger.
constexpr int64_t kMaxTileSize = 4096;

/// What the user asks of every kernel.
struct PlanOptions {
  /// M, N and K of a matrix kernel.
  std::optional<std::array<int64_t, 3>> tile;
  /// For contractions.
  std::optional<pcf_gpu::Strategy> strategy;
  /// The names of kernels that spilled, once for each time that they did.
  SmallVector<std::string> fallbacks;

  static FailureOr<PlanOptions>
  parse(StringRef tile, StringRef strategy,
        function_ref<InFlightDiagnostic()> emitError);
};

/// All that planning one root goes by.
struct Problem {
  linalg::LinalgOp root;
  const Target &target;
  const PlanOptions &options;
  /// What the root's own plan already says.
  pcf_gpu::PlanAttr given;
  /// An upper bound on each loop, or `kDynamic`.
  SmallVector<int64_t> sizes;
  /// Whether the root is already one workgroup's tile.
  bool isTiled;
  /// Set if another root has settled the size of the workgroup.
  std::optional<int64_t> waves;
  /// How many plans for this kernel have spilled.
  int64_t spills;

  /// The product of the sizes of `loops`, taking an unknown one as large.
  int64_t getExtent(ArrayRef<unsigned> loops) const;
  /// Shares `extent` out over `loops`, from the innermost.
  void spread(int64_t extent, ArrayRef<unsigned> loops,
              MutableArrayRef<int64_t> tile) const;
};

/// An upper bound on each loop of `op`, or `kDynamic`.
SmallVector<int64_t> getLoopBounds(linalg::LinalgOp op);

/// The loops that index the results of `op`, in the order of the first.
SmallVector<unsigned> getResultLoops(linalg::LinalgOp op);

/// Those of `loops` that a tile spans. If it spans none, the innermost.
SmallVector<unsigned> getSpannedLoops(ArrayRef<unsigned> loops,
                                      ArrayRef<int64_t> tile);

/// The longest run, of at most `limit` elements and dividing it, that never
/// leaves the innermost of the `loops` of a tile.
int64_t getRunLimit(ArrayRef<unsigned> loops, ArrayRef<int64_t> tile,
                    int64_t limit);

/// Why `contraction` cannot use matrix instructions, if it cannot.
std::optional<std::string> findMatrixObstacle(const Problem &problem,
                                              const Contraction &contraction);

FailureOr<pcf_gpu::PlanAttr> planMatrix(const Problem &problem,
                                        const Contraction &contraction);
FailureOr<pcf_gpu::PlanAttr> planParallel(const Problem &problem);

/// Completes the plans of the roots of `function`.
LogicalResult planKernels(func::FuncOp function, const Target &target,
                          const PlanOptions &options);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_PLAN_H
