// The pcf dialect: its scopes, its ref type and its ops.

#ifndef PCF_DIALECT_PCF_IR_PCF_H
#define PCF_DIALECT_PCF_IR_PCF_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

#include "pcf/Dialect/PCF/IR/PCFDialect.h.inc"

#include "pcf/Dialect/PCF/IR/PCFAttrInterfaces.h.inc"
#include "pcf/Dialect/PCF/IR/PCFOpInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "pcf/Dialect/PCF/IR/PCFAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "pcf/Dialect/PCF/IR/PCFTypes.h.inc"

namespace mlir::pcf {

/// The elements that a slice op touches.
struct Slice {
  SmallVector<OpFoldResult> offsets, sizes, strides;

  static Slice of(OffsetSizeAndStrideOpInterface op) {
    return {op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides()};
  }
  /// A slice with unit strides.
  static Slice dense(MLIRContext *context, ArrayRef<OpFoldResult> offsets,
                     ArrayRef<OpFoldResult> sizes);
  bool operator==(const Slice &other) const = default;
};

/// An op without results whose one block runs once, in its place, and has no
/// terminator. It only names a group of ops, so any pass may inline it.
template <typename Op>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): as all traits.
struct GroupsOps : OpTrait::TraitBase<Op, GroupsOps> {};

/// An op that takes a memref wherever it takes a ref, and passes neither on.
template <typename Op>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): as all traits.
struct TakesBuffers : OpTrait::TraitBase<Op, TakesBuffers> {};

/// A result of a parallel op: tied to `init`, or else of `dynamicSizes`.
struct ResultSpec {
  Type type;
  Value init;
  SmallVector<Value> dynamicSizes;
};

} // namespace mlir::pcf

#define GET_OP_CLASSES
#include "pcf/Dialect/PCF/IR/PCFOps.h.inc"

namespace mlir::pcf {

/// Replaces `op` with one that has `results` after its own.
ParallelOpInterface appendResults(RewriterBase &rewriter,
                                  ParallelOpInterface op,
                                  ArrayRef<ResultSpec> results);

/// Replaces `op` with one that lacks the `erased` results. Neither they nor
/// their refs may have uses.
ParallelOpInterface eraseResults(RewriterBase &rewriter, ParallelOpInterface op,
                                 const BitVector &erased);

/// Removes the tensor results that nothing uses or reads, with their writes.
ParallelOpInterface eraseDeadResults(RewriterBase &rewriter,
                                     ParallelOpInterface op);

/// `value`, or what an initializer yields for it.
Value getOrigin(Value value);

/// The innermost op of `scope` whose workers run `op`, or null.
ParallelOpInterface getEnclosingOp(Operation *op, ScopeAttrInterface scope);

} // namespace mlir::pcf

#endif // PCF_DIALECT_PCF_IR_PCF_H
