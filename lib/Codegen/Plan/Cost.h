// The model by which plans and strategies are compared: the roofline, and what
// a plan adds to it. Its cycles are estimates, and never timings.

#ifndef PCF_CODEGEN_PLAN_COST_H
#define PCF_CODEGEN_PLAN_COST_H

#include "Codegen/Plan/Problem.h"

namespace mlir::pcf {

inline double real(int64_t count) { return static_cast<double>(count); }

/// What a wave issues before its first step, and to store each of a lane's
/// results.
constexpr double kStartInstructions = 24, kStoreInstructions = 11;
/// To widen a code of 8 bits or fewer.
constexpr double kDecodingInstructions = 2;

/// What a workgroup spends on one step of its tile, and after the last.
struct Demand {
  struct Cycles {
    double perStep = 0, once = 0;
  };
  /// How long it keeps its compute unit busy, and how long it would take if it
  /// had the unit to itself.
  Cycles busy, alone;
  /// How many run on a compute unit at once.
  int64_t resident = 1;
  /// The adjacent bytes that a step reads of a row of the largest input.
  int64_t rowBytes = 1;
};

struct Cost {
  double cycles;
  /// The parts of the reductions that this is for.
  int64_t split;
  /// Whether a persistent grid would pay.
  bool prefersPersistent;
  int64_t resident;
  /// The workgroups of Stream-K, or 0.
  int64_t streamK = 0;
  /// Those of the cycles that go to the kernel that joins a split.
  double joinCycles = 0;
};

/// The steps that the busiest of Stream-K's `workgroups` takes, for so many
/// `tiles` of so many `steps`.
double countSharedSteps(double tiles, double steps, int64_t workgroups);

/// The cost of a kernel with this tile, under the best way to share its work
/// that is allowed.
Cost estimateCost(const Problem &problem, ArrayRef<int64_t> tile,
                  const Demand &demand);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_COST_H
