#ifndef PCF_DIALECT_PCF_IR_PCFOPS_TD
#define PCF_DIALECT_PCF_IR_PCFOPS_TD

include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "mlir/Interfaces/ViewLikeInterface.td"
include "pcf/Dialect/PCF/IR/PCFBase.td"

class PCF_Op<string mnemonic, list<Trait> traits = []>
    : Op<PCF_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// Parallel ops
//===----------------------------------------------------------------------===//

class PCF_ParallelOp<string mnemonic, list<Trait> traits = []>
    : PCF_Op<mnemonic, traits # [
        AttrSizedOperandSegments, AutomaticAllocationScope,
        PCF_ParallelOpInterface, RecursiveMemoryEffects,
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
        DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                  ["reifyResultShapes"]>]> {
  dag commonArguments = (ins
      Variadic<AnyTypeOf<[AnyRankedTensor, AnyMemRef]>>:$inits,
      Variadic<Index>:$dynamic_sizes, DenseBoolArrayAttr:$tied,
      PCF_ScopeAttrInterface:$scope, UnitAttr:$sync);
  let results = (outs Variadic<AnyTypeOf<[AnyRankedTensor, AnyMemRef]>>:$results);
  let hasCanonicalizer = 1;
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def PCF_GenericOp : PCF_ParallelOp<"generic"> {
  let summary = "Runs a region once on each worker of a scope";
  let description = [{
    Each worker gets its id and the number of workers. (With several ids and
    as many counts, the workers lie along the first; the other ids are 0 and
    their counts 1.) The optional `initialize` region runs once, first, and
    what it yields is passed to every worker.

    Each result has a ref, and is what that ref holds when all workers have
    returned. A *tied* result (`%ref = %init`) starts as its init; a memref
    init is updated in place. An *untied* result starts undefined, and gives
    its dynamic sizes in braces. The workers of an op with results, or with
    `sync true`, meet at a barrier before and after it.

    The verifier rejects an op nested in one of the same or an inner scope, a
    ref that differs from its result in shape, element type or scope, and a
    ref that escapes. Two workers that touch one element, one of them writing,
    without a barrier in between, are undefined.

    ```mlir
    func.func @iota(%size: index) -> tensor<?xindex> {
      %result = pcf.generic scope(#pcf.lane)
        execute(%out)[%lane: index, %lanes: index]
             : (!pcf.sref<?xindex, sync(#pcf.lane)>) -> (tensor<?xindex>{%size}) {
        scf.for %i = %lane to %size step %lanes {
          %v = vector.broadcast %i : index to vector<1xindex>
          pcf.write_slice %v into %out[%i] [1] [1]
              : vector<1xindex> into !pcf.sref<?xindex, sync(#pcf.lane)>
        }
        pcf.return
      }
      return %result : tensor<?xindex>
    }
    ```
  }];
  let arguments = commonArguments;
  let regions = (region MaxSizedRegion<1>:$initializer, MinSizedRegion<1>:$body);
  let builders = [
    OpBuilder<(ins "ScopeAttrInterface":$scope,
                   CArg<"::mlir::ArrayRef<ResultSpec>", "{}">:$results)>
  ];
  let extraClassDeclaration = [{
    /// What the initializer yields.
    ::mlir::ValueRange getInitialValues();
    /// The body's arguments are these, then the refs, the ids and the counts.
    ::mlir::Block::BlockArgListType getInitializedArgs();
    ::mlir::Block::BlockArgListType getRefs();
    ::mlir::Block::BlockArgListType getIds();
    ::mlir::Block::BlockArgListType getWorkerCounts();
  }];
}

def PCF_LoopOp : PCF_ParallelOp<"loop"> {
  let summary = "Spreads a counted iteration space over the workers of a scope";
  let description = [{
    Runs the region once for each point below `count`, in any order and on any
    worker. A count of zero or less runs nothing. Results, refs and `sync` are
    as in `pcf.generic`, and so is what the verifier rejects.

    ```mlir
    func.func @fill_rows(%init: tensor<4x8xf32>, %row: vector<1x8xf32>) -> tensor<4x8xf32> {
      %c4 = arith.constant 4 : index
      %result = pcf.loop scope(#pcf.workgroup) count(%c4)
        execute(%out = %init)[%i: index]
             : (!pcf.sref<4x8xf32, sync(#pcf.workgroup)>) -> (tensor<4x8xf32>) {
        pcf.write_slice %row into %out[%i, 0] [1, 8] [1, 1]
            : vector<1x8xf32> into !pcf.sref<4x8xf32, sync(#pcf.workgroup)>
        pcf.return
      }
      return %result : tensor<4x8xf32>
    }
    ```
  }];
  let arguments = !con((ins Variadic<Index>:$counts), commonArguments);
  let regions = (region MinSizedRegion<1>:$body);
  let builders = [
    OpBuilder<(ins "ScopeAttrInterface":$scope, "::mlir::ValueRange":$counts,
                   CArg<"::mlir::ArrayRef<ResultSpec>", "{}">:$results)>
  ];
  let extraClassDeclaration = [{
    /// The body's arguments are the refs and then the ids.
    ::mlir::Block::BlockArgListType getRefs();
    ::mlir::Block::BlockArgListType getIds();
  }];
}

def PCF_BarrierOp : PCF_Op<"barrier", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Makes the workers of a scope wait for each other";
  let description = [{
    Holds each worker of `scope` until all have arrived; their earlier writes
    are then visible to all. It reads and writes all memory.

    It must be nested in a `pcf.generic` of its scope, or stand in a `gpu.func`
    whose structure has been lowered. A `pcf.loop` will not do, since its
    workers run different numbers of iterations. Undefined if only some of the
    workers reach it.

    ```mlir
    pcf.generic scope(#pcf.subgroup) execute[%wave: index, %waves: index] {
      pcf.barrier scope(#pcf.subgroup)
      pcf.return
    }
    ```
  }];
  let arguments = (ins PCF_ScopeAttrInterface:$scope);
  let assemblyFormat = "`scope` `(` $scope `)` attr-dict";
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Terminators
//===----------------------------------------------------------------------===//

def PCF_YieldOp : PCF_Op<"yield", [HasParent<"GenericOp">, Pure, Terminator]> {
  let summary = "Passes values from an initializer to the workers";
  let description = [{
    Ends the `initialize` region of a `pcf.generic`, and no other.

    ```mlir
    pcf.generic scope(#pcf.subgroup) initialize {
      %0 = pcf.alloc() : !pcf.sref<64xf32, #pcf.subgroup>
      pcf.yield %0 : !pcf.sref<64xf32, #pcf.subgroup>
    } -> (%tile: !pcf.sref<64xf32, #pcf.subgroup>)
      execute[%wave: index, %waves: index] {
      pcf.return
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let hasVerifier = 1;
}

def PCF_ReturnOp : PCF_Op<"return", [
    ParentOneOf<["GenericOp", "LoopOp"]>, Pure, Terminator]> {
  let summary = "Ends a worker's run of the region";
  let description = "It waits for no other worker and orders no memory.";
  let assemblyFormat = "attr-dict";
}

def PCF_CondReturnOp : PCF_Op<"br.cond_return", [
    DeclareOpInterfaceMethods<BranchOpInterface>,
    ParentOneOf<["GenericOp", "LoopOp"]>, Pure, Terminator]> {
  let summary = "Returns if a condition holds, and branches otherwise";
  let description = [{
    ```mlir
    func.func @first_lanes_only(%limit: index) {
      pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
        %idle = arith.cmpi uge, %lane, %limit : index
        pcf.br.cond_return %idle ^work(%lane : index)
      ^work(%i: index):
        pcf.return
      }
      return
    }
    ```
  }];
  let arguments = (ins I1:$condition, Variadic<AnyType>:$dest_operands);
  let successors = (successor AnySuccessor:$dest);
  let assemblyFormat = [{
    $condition $dest (`(` $dest_operands^ `:` type($dest_operands) `)`)? attr-dict
  }];
  let hasCanonicalizeMethod = 1;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

def PCF_AllocOp : PCF_Op<"alloc"> {
  let summary = "Allocates memory that the workers of a scope share";
  let description = [{
    The contents start undefined. There is one operand for each dynamic size.
    The op must come before the workers part: in an initializer or outside
    their op, not in its body. Discardable attributes, such as a layout, pass
    to the allocation that it lowers to.

    ```mlir
    func.func @scratch(%rows: index) {
      %ref = pcf.alloc(%rows) : !pcf.sref<?x8xf32, #pcf.workgroup>
      return
    }
    ```
  }];
  let arguments = (ins Variadic<Index>:$dynamic_sizes);
  let results = (outs Res<PCF_Ref, "", [MemAlloc<DefaultResource, 0, FullEffect>]>:$result);
  let assemblyFormat = "`(` $dynamic_sizes `)` attr-dict `:` qualified(type($result))";
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

class PCF_SliceOp<string mnemonic, string value, int firstIndexOperand,
                  list<Trait> traits = []>
    : PCF_Op<mnemonic, traits # [
        AttrSizedOperandSegments, OffsetSizeAndStrideOpInterface,
        AllRanksMatch<["ref", value]>, AllElementTypesMatch<["ref", value]>]> {
  dag slice = (ins Variadic<Index>:$offsets, Variadic<Index>:$sizes,
                   Variadic<Index>:$strides, DenseI64ArrayAttr:$static_offsets,
                   DenseI64ArrayAttr:$static_sizes, DenseI64ArrayAttr:$static_strides);
  string sliceFormat = [{
    `` custom<DynamicIndexList>($offsets, $static_offsets)
    custom<DynamicIndexList>($sizes, $static_sizes)
    custom<DynamicIndexList>($strides, $static_strides) attr-dict `:`
  }];
  let extraClassDeclaration = [{
    std::array<unsigned, 3> getArrayAttrMaxRanks() {
      auto rank = static_cast<unsigned>(getRef().getType().getShape().size());
      return {rank, rank, rank};
    }
    static unsigned getOffsetSizeAndStrideStartOperandIndex() { return }]
    # firstIndexOperand # "; }";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def PCF_ReadSliceOp : PCF_SliceOp<"read_slice", "result", 1> {
  let summary = "Reads a slice of a ref as a tensor or a vector";
  let description = [{
    The result is a snapshot: later writes do not change it. A tensor has the
    slice's sizes. A vector has the ref's rank and may be larger than the
    slice; past the sizes it is zero, which is how an edge is masked.

    The verifier rejects a slice that cannot fit its ref or its value. A slice
    with elements outside the ref at run time is undefined.

    ```mlir
    func.func @edge(%ref: !pcf.sref<4x30xf16, #pcf.subgroup>, %n: index) -> vector<1x8xf16> {
      %v = pcf.read_slice %ref[0, 24] [1, %n] [1, 1]
          : !pcf.sref<4x30xf16, #pcf.subgroup> to vector<1x8xf16>
      return %v : vector<1x8xf16>
    }
    ```
  }];
  let arguments = !con((ins Arg<PCF_Ref, "", [MemRead]>:$ref), slice);
  let results = (outs AnyTypeOf<[AnyRankedTensor, AnyFixedVectorOfAnyRank]>:$result);
  let assemblyFormat = "$ref" # sliceFormat # "qualified(type($ref)) `to` type($result)";
  let builders = [
    OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$ref, "const Slice &":$slice)>
  ];
}

def PCF_WriteSliceOp : PCF_SliceOp<"write_slice", "value", 2, [
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Writes a tensor, a vector or a memref to a slice of a ref";
  let description = [{
    A tensor or memref has the slice's sizes. A vector may be larger; past the
    sizes nothing is written. What is rejected or undefined is as in
    `pcf.read_slice`.

    ```mlir
    func.func @every_other_row(%ref: !pcf.sref<8x4xf32, #pcf.lane>, %v: tensor<4x4xf32>) {
      pcf.write_slice %v into %ref[1, 0] [4, 4] [2, 1]
          : tensor<4x4xf32> into !pcf.sref<8x4xf32, #pcf.lane>
      return
    }
    ```
  }];
  let arguments = !con((ins
      AnyTypeOf<[AnyRankedTensor, AnyFixedVectorOfAnyRank, AnyMemRef]>:$value,
      PCF_Ref:$ref), slice);
  let assemblyFormat = "$value `into` $ref" # sliceFormat
      # "type($value) `into` qualified(type($ref))";
  let builders = [
    OpBuilder<(ins "::mlir::Value":$value, "::mlir::Value":$ref, "const Slice &":$slice)>
  ];
  let hasCanonicalizeMethod = 1;
}

def PCF_GetMemRefOp : PCF_SliceOp<"get_memref", "result", 1, [
    Pure, DeclareOpInterfaceMethods<ViewLikeOpInterface>]> {
  let summary = "Views a slice of a ref as a memref";
  let description = [{
    The view aliases the ref, and the transforms that must know every access
    leave such a ref alone. Since a ref has no layout yet, the memref must have
    dynamic strides and offset, and no memory space.

    ```mlir
    func.func @first(%ref: !pcf.sref<8xf32, #pcf.lane>, %i: index) -> f32 {
      %view = pcf.get_memref %ref[0] [4] [1]
          : !pcf.sref<8xf32, #pcf.lane> to memref<4xf32, strided<[?], offset: ?>>
      %x = memref.load %view[%i] : memref<4xf32, strided<[?], offset: ?>>
      return %x : f32
    }
    ```
  }];
  let arguments = !con((ins PCF_Ref:$ref), slice);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$ref" # sliceFormat # "qualified(type($ref)) `to` type($result)";
}

#endif // PCF_DIALECT_PCF_IR_PCFOPS_TD
