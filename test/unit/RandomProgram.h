#ifndef PCF_TEST_UNIT_RANDOMPROGRAM_H
#define PCF_TEST_UNIT_RANDOMPROGRAM_H

#include "Compiler/Pipeline.h"

namespace mlir::pcf::test {

struct RandomProgram {
  std::string text, shapes;
  CompileOptions options;
  /// If set, one that must be among its kernels.
  std::string strategy;
  /// Whether the program's sums are exact in any order.
  bool isExact = true;

  /// A contraction of random shape and types, with random producers, epilogue,
  /// tiling, plan and target. Without `isForced`, the same program leaves all
  /// choices to the planner. With `hasRoles`, the target and the tile call for
  /// waves with roles.
  static RandomProgram generate(uint64_t seed, bool isForced, bool hasRoles);
  /// Several kernels with shared producers, reshapes and buffers that are
  /// overwritten.
  static RandomProgram generateGraph(uint64_t seed);
  /// Attention with any changes to its scores, or a chain of norms and
  /// softmaxes.
  static RandomProgram generateSoftmax(uint64_t seed);
  /// A product of narrow factors with scales, zero points and gathers.
  static RandomProgram generateQuantized(uint64_t seed);
  static RandomProgram generateConvolution(uint64_t seed);
};

} // namespace mlir::pcf::test

#endif // PCF_TEST_UNIT_RANDOMPROGRAM_H
