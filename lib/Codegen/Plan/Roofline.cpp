#include "Codegen/Plan/Roofline.h"

#include "Analysis/Contraction.h"

using namespace mlir;
using namespace mlir::pcf;

static double toRate(const Target &target, int64_t flopsPerCycle) {
  const Chip &chip = target.getChip();
  return static_cast<double>(flopsPerCycle * chip.computeUnits) * chip.clockHz;
}

double pcf::getPeakVectorRate(const Target &target, Type type) {
  return toRate(target, target.getVectorFlopsPerCycle(type));
}

double pcf::getPeakMatrixRate(const Target &target, Type type) {
  double peak = getPeakVectorRate(target, type);
  for (auto attribute : target.getInstructions(type.getContext())) {
    pcf_gpu::Instruction instruction = attribute.describe();
    if (type.isInteger() == instruction.lhs.type.isInteger() &&
        Factor{0, type}.fitsIn(instruction.lhs.type))
      peak = std::max(peak, toRate(target, instruction.countFlops() *
                                               target.getResources().simds /
                                               target.getCycles(attribute)));
  }
  return peak;
}

Roofline::Roofline(const Work &work, const Target &target)
    : memorySeconds(work.bytes / target.getChip().bytesPerSecond) {
  for (auto [type, count] : work.flops.matrix)
    matrixSeconds += count / getPeakMatrixRate(target, type);
  for (auto [type, count] : work.flops.vector)
    vectorSeconds += count / getPeakVectorRate(target, type);
}
