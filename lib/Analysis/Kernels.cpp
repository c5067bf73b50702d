#include "Analysis/Kernels.h"

#include "Analysis/Contraction.h"
#include "Analysis/Reduction.h"
#include "Dialect/PCF/Transforms/Utils.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;

Operation *pcf::getMainOp(pcf_gpu::KernelOp kernel) {
  for (Operation &op : kernel.getOps())
    if (pcf_gpu::getPlan(&op) || isa<scf::ForallOp, ParallelOpInterface>(op))
      return &op;
  return kernel;
}

SmallVector<linalg::LinalgOp> pcf::getRoots(pcf_gpu::KernelOp kernel) {
  Operation *op = getMainOp(kernel);
  if (auto root = dyn_cast<linalg::LinalgOp>(op))
    return {root};
  auto forall = dyn_cast<scf::ForallOp>(op);
  if (!forall)
    return {};
  auto roots = llvm::filter_to_vector(forall.getOps<linalg::LinalgOp>(),
                                      pcf_gpu::getPlan);
  auto rank = [](linalg::LinalgOp root) {
    return std::pair(!Contraction::match(root), !root.getNumReductionLoops());
  };
  llvm::stable_sort(roots, [&](auto a, auto b) { return rank(a) < rank(b); });
  return roots;
}

SmallVector<std::pair<linalg::LinalgOp, AffineMap>>
pcf::getInnerReductions(linalg::LinalgOp root) {
  SmallVector<std::pair<linalg::LinalgOp, AffineMap>> reductions;
  for (auto op :
       root->getParentOfType<pcf_gpu::KernelOp>().getOps<linalg::LinalgOp>())
    if (auto loops = op->getAttrOfType<AffineMapAttr>(pcf_gpu::kInnerAttr);
        loops && loops.getValue().getNumDims() == root.getNumLoops() &&
        loops.getValue().getNumResults() == op.getNumLoops() &&
        Reduction::match(op))
      reductions.emplace_back(op, loops.getValue());
  return reductions;
}

SetVector<Operation *> pcf::getEpilogue(Operation *op) {
  SetVector<Operation *> epilogue;
  for (Operation *next = op->getNextNode();
       !next->hasTrait<OpTrait::IsTerminator>(); next = next->getNextNode())
    if (llvm::any_of(getInputs(next), [&](Value input) {
          return input.getDefiningOp() == op ||
                 epilogue.contains(input.getDefiningOp());
        }))
      epilogue.insert(next);
  return epilogue;
}

bool pcf::isCheck(Operation *op) {
  return op
      ->walk([](cf::AssertOp assertion) {
        return assertion->getParentOfType<linalg::LinalgOp>()
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

std::string KernelNamer::getPrefix() {
  // Escape what an assembler would not take. '$' is escaped too, so that no two
  // names become one.
  std::string name;
  for (char letter : function.getName()) {
    if (llvm::isAlpha(letter) || letter == '_' ||
        (llvm::isDigit(letter) && !name.empty()))
      name += letter;
    else
      name += (name.empty() ? "_$$" : "$") + llvm::toHex(StringRef(&letter, 1));
  }
  return name;
}

std::string KernelNamer::takeName() {
  return llvm::formatv("{0}_{1}", getPrefix(), count++);
}

std::string KernelNamer::takeJoinName(pcf_gpu::KernelOp kernel) {
  return kernel.getVariant() ? kernel.getName().str() + "_join" : takeName();
}

void KernelNamer::name(pcf_gpu::KernelOp kernel) {
  std::optional<uint64_t> variant = kernel.getVariant();
  bool isJoin = std::exchange(lastVariant, variant) == variant;
  if (variant) {
    if (*variant == 0 && !isJoin)
      shared = takeName();
    kernel.setName(
        llvm::formatv("{0}_v{1}{2}", shared, *variant, isJoin ? "_join" : "")
            .str());
    return;
  }
  // Counted apart, so that a config applies with and without assertions.
  kernel.setName(isCheck(kernel)
                     ? llvm::formatv("{0}_check{1}", getPrefix(), checks++)
                     : takeName());
}

void KernelNamer::run() {
  for (auto kernel : function.getOps<pcf_gpu::KernelOp>())
    name(kernel);
}
