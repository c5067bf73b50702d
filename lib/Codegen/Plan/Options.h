#ifndef PCF_CODEGEN_PLAN_OPTIONS_H
#define PCF_CODEGEN_PLAN_OPTIONS_H

#include "Codegen/Plan/Config.h"

namespace mlir::pcf {

/// No side of a tile may be larger, and no reduction have more parts.
constexpr int64_t kMaxTileSize = 4096;

/// As a number of workgroups: as many as the chip runs at once.
constexpr int64_t kWholeChip = -1;

/// What the user asks of the planner, as it was typed.
struct PlanRequest {
  std::string tile, strategy, splitK, persistent, config, streamK, variants;
};

struct PlanOptions {
  /// For contractions: M, N and K, the strategy, the parts of K, and the
  /// workgroups of Stream-K.
  std::optional<std::array<int64_t, 3>> tile;
  std::optional<pcf_gpu::Strategy> strategy;
  std::optional<int64_t> split, streamK;
  /// For all kernels.
  std::optional<int64_t> workgroups;
  SmallVector<KernelConfig, 0> configs;
  /// The names of kernels that spilled, once for each time that they did.
  SmallVector<std::string> fallbacks;
  /// If not 0, the place of the plan to take among those that are worth a
  /// trial.
  unsigned alternative = 0;
  /// The most that a kernel may have.
  int64_t variants = 1;
  /// The layouts of shared memory that have been searched for, by their
  /// accesses.
  mutable DenseMap<Attribute, Layout> swizzled;

  static FailureOr<PlanOptions>
  parse(const PlanRequest &request, const Target &target, MLIRContext *context,
        function_ref<InFlightDiagnostic()> emitError);
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_OPTIONS_H
