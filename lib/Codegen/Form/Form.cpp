#include "Codegen/Form/Form.h"

#include "Analysis/Kernels.h"
#include "Codegen/Plan/Plan.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Numerics/Numerics.h"
#include "Support/Constants.h"
#include "Support/TensorSizes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace mlir::pcf;

/// What an earlier run decided is decided again, for the program and the
/// options as they are now.
static void undoKernels(RewriterBase &rewriter, func::FuncOp function) {
  function.walk([&](pcf_gpu::KernelOp kernel) {
    pcf_gpu::inlineKernel(rewriter, kernel);
  });
  function.walk([](linalg::LinalgOp op) {
    // The narrow types that scores had are gone.
    if (pcf_gpu::isInner(op) &&
        llvm::any_of(op->getUsers(), [](Operation *user) {
          return user->hasAttr(pcf_gpu::kAttentionAttr);
        }))
      return;
    op->walk([](Operation *nested) {
      for (StringRef mark : {pcf_gpu::kRecomputedAttr, pcf_gpu::kPrecisionAttr,
                             pcf_gpu::kUnroundedAttr})
        nested->removeDiscardableAttr(mark);
    });
  });
}

static void mergeEqualOps(RewriterBase &rewriter, Operation *function) {
  DominanceInfo dominance(function);
  eliminateCommonSubExpressions(rewriter, dominance, function);
  eraseDeadOps(rewriter, function);
}

static void canonicalizeLinalg(RewriterBase &rewriter, func::FuncOp function) {
  // A transpose that is folded may uncover another reshape, as with grouped
  // heads.
  constexpr int kRounds = 2;
  simplifyBodies(rewriter, function);
  Block &block = function.front();
  for (int round = 0; round < kRounds; ++round) {
    moveReshapes(rewriter, block);
    eraseDeadOps(rewriter, function);
    foldProducers(rewriter, block);
  }
  resolveSizes(rewriter, function);
  eraseDeadOps(rewriter, function);
  splitHalves(rewriter, block);
  eraseDeadOps(rewriter, function);
  moveReshapes(rewriter, block);
  resolveSizes(rewriter, function);
  mergeEqualOps(rewriter, function);
}

static void normalizeSums(RewriterBase &rewriter, Block &block) {
  widenSums(rewriter, block);
  foldProducers(rewriter, block);
  normalizeContractions(rewriter, block);
}

static void multiplyCodes(RewriterBase &rewriter, Block &block,
                          const FormOptions &options) {
  if (options.keepsRoots || !liftScales(rewriter, block, options))
    return;
  resolveSizes(rewriter, block.getParentOp());
  mergeEqualOps(rewriter, block.getParentOp());
  normalizeContractions(rewriter, block);
}

/// Gives the values of `block` that must be in memory. Inside a loop over
/// workgroups no others are, so its roots are marked here.
static FailureOr<DenseSet<Value>>
prepareRoots(RewriterBase &rewriter, Block &block, const FormOptions &options) {
  DenseSet<Value> inMemory = requireBuffers(rewriter, block);
  for (Operation &op : block) {
    if (failed(checkCompilable(&op)))
      return failure();
    if (auto written = dyn_cast<ParallelOpInterface>(op))
      annotateWrittenKernel(written);
    auto forall = dyn_cast<scf::ForallOp>(op);
    if (!forall)
      continue;
    normalizeSums(rewriter, *forall.getBody());
    multiplyCodes(rewriter, *forall.getBody(), options);
    FailureOr<DenseSet<Value>> pieces =
        prepareRoots(rewriter, *forall.getBody(), options);
    if (failed(pieces))
      return failure();
    llvm::for_each(findHolders(*forall.getBody(), *pieces).roots, markRoot);
  }
  return inMemory;
}

LogicalResult pcf::formKernels(RewriterBase &rewriter, func::FuncOp function,
                               const FormOptions &options) {
  // Variants have been planned already, and only as kernels do they exclude
  // each other.
  if (llvm::any_of(function.getOps<pcf_gpu::KernelOp>(),
                   [](auto kernel) { return kernel.getWhen(); }))
    return success();
  bool isFormed = !function.getOps<pcf_gpu::KernelOp>().empty();
  undoKernels(rewriter, function);
  eraseDeadOps(rewriter, function);
  if (failed(checkSupported(function)) || failed(spellOutConstants(function)))
    return failure();
  if (!isFormed && !options.keepsRoots)
    adoptWorkgroupLoops(rewriter, function.front());
  if (!isFormed && failed(simplifySizes(rewriter, function)))
    return failure();
  if (!isFormed)
    assertNeededSizes(rewriter, function);
  if (failed(tensorize(rewriter, function)) ||
      failed(decompose(rewriter, function)))
    return failure();
  expandScaling(rewriter, function);
  if (failed(splitChecks(rewriter, function)) ||
      failed(adoptTiling(rewriter, function)) ||
      failed(unifySizes(rewriter, function)))
    return failure();
  splitJoins(rewriter, function);
  // Tiling makes a slice for each use, which would hide that ops share an
  // input.
  mergeEqualOps(rewriter, function);
  if (!isFormed && !options.keepsRoots)
    fuseIntoWrittenKernels(rewriter, function.front());
  if (!options.keepsRoots) {
    canonicalizeLinalg(rewriter, function);
    rewriteArgReductions(rewriter, function.front());
    cutJoinChains(rewriter, function.front());
  }
  normalizeSums(rewriter, function.front());
  Fusion fusion;
  if (!options.keepsRoots) {
    if (!options.roundsAsWritten)
      findAttention(rewriter, function.front(), options.target, fusion);
    resolveSizes(rewriter, function);
    eraseDeadOps(rewriter, function);
    multiplyCodes(rewriter, function.front(), options);
    if (flattenConvolutions(rewriter, function.front(), options.target)) {
      eraseDeadOps(rewriter, function);
      moveReshapes(rewriter, function.front());
      resolveSizes(rewriter, function);
      eraseDeadOps(rewriter, function);
    }
    findRows(function.front(), options.target);
  }

  FailureOr<DenseSet<Value>> needed =
      prepareRoots(rewriter, function.front(), options);
  if (failed(needed))
    return failure();
  fusion.inMemory = std::move(*needed);
  resolveSizes(rewriter, function);
  eraseDeadOps(rewriter, function);
  if (!options.roundsAsWritten)
    markPrecision(function, options.target);
  // Once a widened factor is in memory, nothing shows what it was.
  function.walk([&](linalg::LinalgOp op) {
    pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(op);
    if (!isFormed && !pcf_gpu::isInner(op) && !(plan && plan.getInstruction()))
      warnOfWidening(op, options.target);
  });
  chooseFusion(rewriter, function.front(), options, fusion);
  wrapKernels(rewriter, function, fusion);
  if (failed(placeWrites(rewriter, function)))
    return failure();
  KernelNamer(function).run();
  return success();
}
