pcf_library(PCFAnalysis
  Attention.cpp
  Buffers.cpp
  Contraction.cpp
  Flops.cpp
  Functions.cpp
  InPlace.cpp
  IndexFacts.cpp
  Kernels.cpp
  Nibbles.cpp
  Operand.cpp
  Reduction.cpp
  SizeReader.cpp
  Sizes.cpp
  Signature.cpp Slide.cpp StatedSizes.cpp
  Work.cpp
  LINK PCFGPUDialect PCFRuntime PCFTransforms)
