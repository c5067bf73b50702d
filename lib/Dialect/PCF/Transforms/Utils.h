// Small IR helpers that the transforms share.

#ifndef PCF_DIALECT_PCF_TRANSFORMS_UTILS_H
#define PCF_DIALECT_PCF_TRANSFORMS_UTILS_H

#include "pcf/Dialect/PCF/IR/PCF.h"

namespace mlir::pcf {

/// Erases the ops inside `root` that have no effect and no use.
void eraseDeadOps(RewriterBase &rewriter, Operation *root);

/// Whether upstream's tiling takes the right slice of an operand with `map`. It
/// does not check, and is only right for sums of loops with positive factors.
bool canTile(AffineMap map);

/// The operands of `op`, and the outer values that its regions use.
SetVector<Value> getInputs(Operation *op);

/// The ops, in order, that must move above `anchor` for `values` to be defined
/// there. Fails if one has effects, is a parallel op, or is `anchor` itself.
FailureOr<SmallVector<Operation *>> findOpsToHoist(ValueRange values,
                                                   Operation *anchor);

/// Collects the reason for which a transform refuses, and passes all else on.
class RefusalListener final : public RewriterBase::ForwardingListener {
public:
  using ForwardingListener::ForwardingListener;

  void notifyMatchFailure(Location loc,
                          function_ref<void(Diagnostic &)> describe) override;

  std::optional<Location> location;
  std::string reason;
};

} // namespace mlir::pcf

#endif // PCF_DIALECT_PCF_TRANSFORMS_UTILS_H
