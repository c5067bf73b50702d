#ifndef PCF_DIALECT_PCF_IR_PCFINTERFACES_TD
#define PCF_DIALECT_PCF_IR_PCFINTERFACES_TD

include "mlir/IR/OpBase.td"

def PCF_ScopeAttrInterface : AttrInterface<"ScopeAttrInterface"> {
  let cppNamespace = "::mlir::pcf";
  let description = [{
    A set of workers. The lowering passes know a scope only through these
    methods.
  }];
  let methods = [
    InterfaceMethod<[{
      The scope's place in its hierarchy: an op may only be nested in ops of a
      smaller depth. A scope without a depth nests anywhere.
    }], "std::optional<unsigned>", "getDepth", (ins), "", "return std::nullopt;">,
    InterfaceMethod<"Builds the current worker's number, from zero.",
      "::mlir::OpFoldResult", "buildWorkerId",
      (ins "::mlir::OpBuilder &":$builder, "::mlir::Location":$loc)>,
    InterfaceMethod<"Builds the number of workers.",
      "::mlir::OpFoldResult", "buildWorkerCount",
      (ins "::mlir::OpBuilder &":$builder, "::mlir::Location":$loc)>,
    InterfaceMethod<"Builds a barrier, or fails if these workers cannot wait for each other.",
      "::llvm::LogicalResult", "buildBarrier",
      (ins "::mlir::OpBuilder &":$builder, "::mlir::Location":$loc)>,
    InterfaceMethod<[{
      Builds a buffer that the workers share, of the shape and element type of
      `type`, with the identity layout. Its memory space is the scope's choice.
      `attributes` go on the op that defines it.
    }], "::mlir::Value", "buildAlloc",
      (ins "::mlir::OpBuilder &":$builder, "::mlir::Location":$loc,
           "::mlir::ShapedType":$type, "::mlir::ValueRange":$dynamicSizes,
           "::mlir::DictionaryAttr":$attributes)>
  ];
}

def PCF_ParallelOpInterface : OpInterface<"ParallelOpInterface"> {
  let cppNamespace = "::mlir::pcf";
  let description = [{
    What `pcf.generic` and `pcf.loop` share: a region that the workers of a
    scope run, with one ref for each result.
  }];
  let methods = [
    InterfaceMethod<"The workers.", "::mlir::pcf::ScopeAttrInterface", "getScope">,
    InterfaceMethod<"The region that the workers run.", "::mlir::Region &", "getBody">,
    InterfaceMethod<"The refs, one for each result.",
      "::mlir::Block::BlockArgListType", "getRefs">,
    InterfaceMethod<"For each result, whether it has an init.",
      "::mlir::ArrayRef<bool>", "getTied">,
    InterfaceMethod<"The inits of the tied results.",
      "::mlir::MutableOperandRange", "getInitsMutable">,
    InterfaceMethod<"The dynamic sizes of the untied results.",
      "::mlir::MutableOperandRange", "getDynamicSizesMutable">,
    InterfaceMethod<"Whether the workers meet before and after the op.",
      "bool", "getSync">,
    InterfaceMethod<"Sets that.", "void", "setSync", (ins "bool":$sync)>
  ];
  let extraClassDeclaration = [{
    /// The init of a result, or null if it is untied.
    ::mlir::OpOperand *getInit(unsigned result);
    /// The result that `init` is tied to.
    ::mlir::OpResult getTiedResult(::mlir::OpOperand &init);
    /// The dynamic sizes of a result; empty if it is tied.
    ::mlir::ValueRange getResultSizes(unsigned result);
    /// The value of `pcf.workers`.
    std::optional<int64_t> getRequestedWorkers();
  }];
}

#endif // PCF_DIALECT_PCF_IR_PCFINTERFACES_TD
