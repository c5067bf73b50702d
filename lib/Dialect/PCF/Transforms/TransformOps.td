#ifndef PCF_DIALECT_PCF_TRANSFORMS_TRANSFORMOPS_TD
#define PCF_DIALECT_PCF_TRANSFORMS_TRANSFORMOPS_TD

include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "pcf/Dialect/PCF/IR/PCFInterfaces.td"

// Consumes its target and returns what stands for it afterwards. A refusal is a
// silenceable failure that gives the reason.
class PCF_TransformOp<string mnemonic, string payload, dag options = (ins)>
    : Op<Transform_Dialect, "pcf." # mnemonic, [
        FunctionalStyleTransformOpTrait, MemoryEffectsOpInterface,
        TransformEachOpTrait, TransformOpInterface]> {
  let cppNamespace = "::mlir::pcf::transform_ops";
  let arguments = !con((ins TransformHandleTypeInterface:$target), options);
  let results = (outs TransformHandleTypeInterface:$result);
  let assemblyFormat = "$target attr-dict `:` functional-type($target, $result)";
  let extraClassDeclaration = [{
    ::mlir::DiagnosedSilenceableFailure applyToOne(
        ::mlir::transform::TransformRewriter &rewriter, }] # payload # [{ target,
        ::mlir::transform::ApplyToEachResultList &results,
        ::mlir::transform::TransformState &state);
  }];
}

def ForallToLoopOp : PCF_TransformOp<"forall_to_loop", "::mlir::scf::ForallOp",
                                     (ins PCF_ScopeAttrInterface:$scope)> {
  let summary = "Replaces an `scf.forall` with a `pcf.loop` of a scope";
}

def ForallToNestOp : PCF_TransformOp<"forall_to_nest", "::mlir::scf::ForallOp",
    (ins TypedArrayAttrBase<PCF_ScopeAttrInterface, "scopes">:$scopes)> {
  let summary = "Replaces an `scf.forall` with a `pcf.generic` for each scope";
}

def FuseConsumerOp : PCF_TransformOp<"fuse_consumer", "::mlir::Operation *"> {
  let summary = "Fuses an op into the last parallel op whose result it uses";
}

def FuseInitProducerOp : PCF_TransformOp<"fuse_init_producer",
    "::mlir::pcf::ParallelOpInterface",
    (ins DefaultValuedAttr<I32Attr, "0">:$result_number)> {
  let summary = "Computes the init of a parallel op's result where it is read";
}

def FoldWriteOp : PCF_TransformOp<"fold_write", "::mlir::pcf::WriteSliceOp"> {
  let summary = "Folds a write into the parallel op whose result it writes";
}

def PlaceBarriersOp
    : PCF_TransformOp<"place_barriers", "::mlir::pcf::ParallelOpInterface"> {
  let summary = "Adds the barriers that the accesses inside a parallel op need";
}

def RemoveBarriersOp
    : PCF_TransformOp<"remove_barriers", "::mlir::pcf::ParallelOpInterface"> {
  let summary = "Erases the needless barriers inside an outermost parallel op";
}

def BufferizeOp : PCF_TransformOp<"bufferize", "::mlir::FunctionOpInterface"> {
  let summary = "Bufferizes the body of a function";
}

def LowerRefsOp : PCF_TransformOp<"lower_refs", "::mlir::FunctionOpInterface"> {
  let summary = "Replaces the refs of a function with memrefs";
}

def LowerStructureOp
    : PCF_TransformOp<"lower_structure", "::mlir::FunctionOpInterface"> {
  let summary = "Replaces the parallel ops of a function with `scf` and `gpu` ops";
}

#endif // PCF_DIALECT_PCF_TRANSFORMS_TRANSFORMOPS_TD
