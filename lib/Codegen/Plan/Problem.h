#ifndef PCF_CODEGEN_PLAN_PROBLEM_H
#define PCF_CODEGEN_PLAN_PROBLEM_H

#include "Analysis/Contraction.h"
#include "Analysis/RootLoops.h"
#include "Codegen/Plan/Options.h"

namespace mlir::pcf {

/// What a size that is not known is planned as.
constexpr int64_t kAssumedSize = 4096;

/// What a lane that fills a ring holds of one tile in registers at a time.
constexpr int64_t kBatchBytes = 128;

inline int64_t roundUp(int64_t count, int64_t unit) {
  return llvm::divideCeilSigned(count, unit) * unit;
}

/// All that planning one root goes by.
struct Problem {
  mutable linalg::LinalgOp root;
  const Target &target;
  const PlanOptions &options;
  /// What the root's own plan, a config or an option already says.
  PlanFields given;
  /// An upper bound on each loop, or `kDynamic`.
  SmallVector<int64_t> sizes;
  /// Whether the root is already one workgroup's tile.
  bool isTiled;
  /// Set if another root has settled the size of the workgroup.
  std::optional<int64_t> waves;
  /// How many plans for this kernel have spilled.
  int64_t spills;
  /// The roofline's time for the kernel's bytes.
  double memorySeconds;
  /// What a lane issues for each point of the epilogue, and for an element of
  /// each input.
  double epilogueInstructions = 0;
  SmallVector<double, 3> producerInstructions;
  /// Whether its kernel has no other root.
  bool isAlone = true;
  /// Whether only the choices and their cost are wanted, without the layouts.
  bool isTrial = false;

  /// Plans as if a dynamic `loop` had this size.
  void assume(unsigned loop, int64_t size);
  /// The product of the sizes of `loops`, taking an unknown one as large.
  int64_t getExtent(ArrayRef<unsigned> loops) const;
  /// Shares `extent` out over `loops`, from the innermost.
  void splitOverLoops(int64_t extent, ArrayRef<unsigned> loops,
                      MutableArrayRef<int64_t> tile) const;
  /// How many such tiles cover the result.
  double countTiles(ArrayRef<int64_t> tile) const;
  /// Whether more than a tenth of those tiles lies outside the result.
  bool padsMuch(ArrayRef<int64_t> tile) const;
  /// How many steps each of `split` parts of the reductions takes.
  double countSteps(ArrayRef<int64_t> tile, int64_t split) const;
};

/// Puts the M and N of the `tile` option into `tile`.
void setAskedSides(const Problem &problem, const Contraction &contraction,
                   MutableArrayRef<int64_t> tile);

/// The reduction that a split cuts: the one with the most steps.
unsigned getSplitLoop(linalg::LinalgOp op, ArrayRef<int64_t> bounds,
                      ArrayRef<int64_t> tile);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_PROBLEM_H
