#ifndef PCF_CODEGEN_FORM_LOOPS_H
#define PCF_CODEGEN_FORM_LOOPS_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pcf {

/// Makes a loop over indices count from zero in steps of one.
void normalizeLoop(RewriterBase &rewriter, scf::ForallOp forall);
void normalizeLoop(RewriterBase &rewriter, scf::ForOp loop);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_LOOPS_H
