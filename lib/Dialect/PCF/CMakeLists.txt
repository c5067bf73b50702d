pcf_library(PCFDialect
  IR/Canonicalize.cpp
  IR/Dialect.cpp
  IR/ParallelOps.cpp
  IR/ParallelSyntax.cpp
  IR/RefType.cpp
  IR/Scopes.cpp
  IR/SliceOps.cpp
  IR/Verifiers.cpp)

pcf_tablegen(Transforms/TransformOps.td
  Transforms/TransformOps.h.inc -gen-op-decls
  Transforms/TransformOps.cpp.inc -gen-op-defs)
pcf_library(PCFTransforms
  Transforms/Barriers.cpp
  Transforms/Bufferize.cpp
  Transforms/ConvertForall.cpp
  Transforms/EvaluateBody.cpp
  Transforms/EvaluateProducers.cpp
  Transforms/FoldWrites.cpp
  Transforms/FuseConsumers.cpp
  Transforms/FuseInitProducers.cpp
  Transforms/FuseReshapes.cpp
  Transforms/FuseViews.cpp
  Transforms/LowerRefs.cpp
  Transforms/LowerStructure.cpp
  Transforms/Passes.cpp
  Transforms/Tidy.cpp
  Transforms/TransformOps.cpp
  Transforms/Utils.cpp
  Transforms/VectorEvaluator.cpp
  LINK PCFSupport)
