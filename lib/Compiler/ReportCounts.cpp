// The work that a planned kernel does, with its padding.

#include "Analysis/RootLoops.h"
#include "Codegen/Plan/Attention/PlanAttention.h"
#include "Codegen/Plan/LayoutDims.h"
#include "Codegen/Plan/Plan.h"
#include "Compiler/Report.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::PlanAttr;

/// How often the workgroups run a step of the root's tile.
static double countSteps(linalg::LinalgOp root, SizeEvaluator &sizes) {
  auto tile = llvm::to_vector(pcf_gpu::getPlan(root).getTile().asArrayRef());
  SmallVector<int64_t> bounds = getLoopBounds(root);
  // A root that fits its tile runs once, even where it is empty.
  for (unsigned loop : getResultLoops(root))
    if (ShapedType::isStatic(bounds[loop]) && bounds[loop] <= tile[loop])
      tile[loop] = 0;
  return sizes.countPoints(root, tile);
}

/// The FLOPs of the matrix instructions of one step.
static double countIssuedPerStep(linalg::LinalgOp root) {
  PlanAttr plan = pcf_gpu::getPlan(root);
  std::optional<Contraction> contraction = Contraction::match(root);
  if (!plan.getInstruction() || !contraction)
    return 0;
  pcf_gpu::Instruction instruction = plan.getInstruction().describe();
  SmallVector<int64_t> share = plan.getAccumulator().getValue().domain;
  int64_t rows = share[kRowFragmentDim] / instruction.rhsFragments,
          columns = share[kColumnFragmentDim];
  // Against an unsigned operand, each fragment of the other is summed up too.
  auto isUnsigned = [&](const Factor &factor) {
    return !instruction.readsShared() && factor.isUnsigned &&
           factor.type == instruction.lhs.type;
  };
  Contraction::Product product = contraction->products.front();
  auto countBlock = [&](int64_t rows, int64_t columns) {
    return rows * columns + (isUnsigned(product.column) ? rows : 0) +
           (isUnsigned(product.row) ? columns : 0);
  };
  int64_t instructions = share[kRowBlockDim] * share[kColumnBlockDim] *
                         std::ssize(contraction->products) *
                         countBlock(rows, columns);
  // An offset needs the sums of the other factor's fragments.
  if (product.column.offset)
    instructions += share[kRowBlockDim] * countBlock(rows, 1);
  if (product.row.offset)
    instructions += share[kColumnBlockDim] * countBlock(1, columns);
  int64_t perWave =
      instructions *
      (getArea(plan.getTile(), contraction->depth) / instruction.depth);
  return static_cast<double>(share[kWaveDim] * perWave *
                             instruction.countFlops());
}

KernelCounts pcf::countKernel(pcf_gpu::KernelOp kernel, SizeEvaluator &sizes,
                              const Target &target) {
  Work work = countWork(kernel, sizes);
  KernelCounts counts{work, Roofline(work, target), 0};
  SmallVector<linalg::LinalgOp> roots = getRoots(kernel);
  for (linalg::LinalgOp root : roots)
    if (auto instruction = pcf_gpu::getPlan(root).getInstruction();
        instruction && instruction.describe().usesMatrixUnit)
      counts.issuedMatrixFlops +=
          countSteps(root, sizes) * countIssuedPerStep(root);

  linalg::LinalgOp root = roots.front();
  PlanAttr plan = pcf_gpu::getPlan(root);
  double perStep = plan.getInstruction()
                       ? countIssuedPerStep(root) / 2 / root->getNumResults()
                       : llvm::product_of(plan.getTile().asArrayRef(), 1.0);
  // The steps that a mask skips count too.
  if (std::optional<Attention> attention = Attention::match(root)) {
    pcf_gpu::Instruction instruction = plan.getInstruction().describe();
    auto inner =
        attention->product->getAttrOfType<PlanAttr>(pcf_gpu::kInnerAttr);
    auto scores =
        static_cast<double>(inner.getAccumulator().getValue().getSize());
    auto features =
        static_cast<double>(plan.getTile()[attention->countOuterLoops()]);
    perStep = scores * features;
    if (instruction.usesMatrixUnit)
      counts.issuedMatrixFlops =
          2 * countSteps(root, sizes) * scores *
          (static_cast<double>(inner.getTile().asArrayRef().back()) +
           features * static_cast<double>(countTerms(*attention, instruction)));
  }
  if (double padded = countSteps(root, sizes) * perStep)
    counts.padding = 1 - sizes.countPoints(root) / padded;

  double tiles = sizes.countIterations(root->getBlock());
  int64_t units = target.getChip().computeUnits;
  auto used = static_cast<double>(
      std::min(units, plan.getWorkgroups().value_or(units)));
  double steps = tiles ? countSteps(root, sizes) / tiles : 0;
  if (std::optional<int64_t> workgroups = plan.getStreamK();
      workgroups && steps)
    counts.fill = tiles * steps / countSharedSteps(tiles, steps, *workgroups) /
                  real(llvm::divideCeilSigned(*workgroups, units) * units);
  else if (tiles)
    counts.fill = tiles / std::ceil(tiles / used) / static_cast<double>(units);
  return counts;
}
