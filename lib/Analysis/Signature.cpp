// Stored configs hold signatures, so what goes into one must not change.

#include "Analysis/Signature.h"

#include "Analysis/Kernels.h"
#include "Analysis/Operand.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

std::string pcf::getSignature(pcf_gpu::KernelOp kernel) {
  std::string text;
  llvm::raw_string_ostream out(text);
  out << kernel.getVariant().value_or(0);
  kernel.walk([&](linalg::LinalgOp op) {
    for (OpOperand &operand : op->getOpOperands())
      out << operand.get().getType() << op.getMatchingIndexingMap(&operand);
    for (utils::IteratorType kind : op.getIteratorTypesArray())
      out << kind;
    for (Operation &nested : *op.getBlock())
      out << nested.getName();
  });
  // A plan may rest on aligned rows.
  for (linalg::LinalgOp root : getRoots(kernel))
    for (Value input : root.getDpsInputs())
      if (isa<TensorType>(input.getType()))
        out << ' ' << std::gcd(OperandSource::of(input).run, 32);
  return llvm::utohexstr(llvm::xxh3_64bits(text), /*LowerCase=*/true,
                         /*Width=*/16);
}
