#ifndef PCF_TEST_UNIT_RANDOMPROGRAM_H
#define PCF_TEST_UNIT_RANDOMPROGRAM_H

#include "Compiler/Pipeline.h"

namespace mlir::pcf::test {

/// A program whose sums are exact in any order.
struct RandomProgram {
  std::string text, shapes;
  CompileOptions options;

  /// A contraction of random shape and types, with random producers, epilogue,
  /// tiling, plan and target. Without `isForced`, the same program leaves all
  /// choices to the planner. With `hasRoles`, the target and the tile call for
  /// waves with roles.
  static RandomProgram generate(uint64_t seed, bool isForced, bool hasRoles);
  /// Several kernels with shared producers, reshapes and buffers that are
  /// overwritten.
  static RandomProgram generateGraph(uint64_t seed);
};

} // namespace mlir::pcf::test

#endif // PCF_TEST_UNIT_RANDOMPROGRAM_H
