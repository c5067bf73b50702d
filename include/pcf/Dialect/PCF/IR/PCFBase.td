#ifndef PCF_DIALECT_PCF_IR_PCFBASE_TD
#define PCF_DIALECT_PCF_IR_PCFBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinTypeInterfaces.td"
include "mlir/IR/OpBase.td"
include "pcf/Dialect/PCF/IR/PCFInterfaces.td"

def PCF_Dialect : Dialect {
  let name = "pcf";
  let cppNamespace = "::mlir::pcf";
  let summary = "Parallel control flow";
  let description = [{
    Regions that a set of workers runs in parallel, and references to the
    memory that those workers share. A *scope* names the set of workers. It is
    an attribute interface, so another compiler can bring scopes of its own.

    A `pcf.generic` or `pcf.loop` may carry `pcf.workers = N` to ask for a
    number of workers: waves for `#pcf.subgroup`, and the size of the grid for
    `#pcf.workgroup`. `pcf.in_place` on a
    `bufferization.materialize_in_destination` lets the op that computes its
    source write the memref while it runs.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
    "::mlir::memref::MemRefDialect"
  ];
  let discardableAttrs = (ins "::mlir::IntegerAttr":$workers,
                              "::mlir::UnitAttr":$in_place);
  let hasOperationAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    void registerAttributes();
    void registerTypes();
  }];
}

def PCF_GroupsOps : NativeOpTrait<"GroupsOps"> {
  let cppNamespace = "::mlir::pcf";
}

def PCF_TakesBuffers : NativeOpTrait<"TakesBuffers"> {
  let cppNamespace = "::mlir::pcf";
}

class PCF_Scope<string name, string keyword, list<string> overrides = []>
    : AttrDef<PCF_Dialect, name # "Scope", [
        DeclareAttrInterfaceMethods<PCF_ScopeAttrInterface, overrides>]> {
  let mnemonic = keyword;
}

def PCF_WorkgroupScope : PCF_Scope<"Workgroup", "workgroup", ["getDepth"]> {
  let summary = "The workgroups of a grid";
  let description = [{
    An `alloc` of this scope is a workspace in global memory. Workgroups cannot
    wait for each other, so the scope has no barrier; they meet when the
    kernel ends.
  }];
}

def PCF_SubgroupScope : PCF_Scope<"Subgroup", "subgroup", ["getDepth"]> {
  let summary = "The waves of one workgroup";
  let description = "An `alloc` of this scope is the workgroup's shared memory (LDS).";
}

def PCF_LaneScope : PCF_Scope<"Lane", "lane", ["getDepth"]> {
  let summary = "The lanes of one wave";
  let description = "An `alloc` of this scope is the wave's own part of shared memory.";
}

def PCF_SequentialScope : PCF_Scope<"Sequential", "sequential"> {
  let summary = "The current thread alone";
  let description = [{
    One worker, which runs a loop's iterations in order. It may be nested
    anywhere. An `alloc` of this scope is private memory.
  }];
}

def PCF_TestScope : PCF_Scope<"Test", "test_scope"> {
  let summary = "A scope for tests that do not care which";
  let description = "It lowers as `#pcf.sequential` does.";
}

def PCF_SyncOnReturn : AttrDef<PCF_Dialect, "SyncOnReturn"> {
  let mnemonic = "sync_on_return";
  let summary = "Writes to a ref are complete when its parallel op returns";
  let description = [{
    `!pcf.sref<4xf32, #pcf.lane, #pcf.sync_on_return>` is written
    `!pcf.sref<4xf32, sync(#pcf.lane)>`.
  }];
}

def PCF_Ref : TypeDef<PCF_Dialect, "Ref", [ShapedTypeInterface]> {
  let mnemonic = "sref";
  let summary = "shaped reference";
  let description = [{
    Memory with a shape but no layout, shared by the workers of a scope. An
    optional last attribute says how writes are synchronized.

    ```mlir
    !pcf.sref<64x?xf16, #pcf.subgroup>
    !pcf.sref<64x64xf32, sync(#pcf.workgroup)>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape,
                        "::mlir::Type":$elementType,
                        "::mlir::pcf::ScopeAttrInterface":$scope,
                        OptionalParameter<"::mlir::Attribute">:$sync);
  let builders = [
    TypeBuilderWithInferredContext<(ins "::mlir::ArrayRef<int64_t>":$shape,
        "::mlir::Type":$elementType, "ScopeAttrInterface":$scope,
        CArg<"::mlir::Attribute", "{}">:$sync), [{
      return $_get(elementType.getContext(), shape, elementType, scope, sync);
    }]>
  ];
  let extraClassDeclaration = [{
    bool hasRank() const { return true; }
    ::mlir::ShapedType cloneWith(std::optional<::mlir::ArrayRef<int64_t>> shape,
                                 ::mlir::Type elementType) const {
      return get(shape.value_or(getShape()), elementType, getScope(), getSync());
    }
  }];
  let hasCustomAssemblyFormat = 1;
}

#endif // PCF_DIALECT_PCF_IR_PCFBASE_TD
