pcf_library(PCFAnalysis
  Buffers.cpp
  Contraction.cpp
  Flops.cpp
  Functions.cpp
  InPlace.cpp
  IndexFacts.cpp
  Kernels.cpp
  Reduction.cpp
  Roofline.cpp
  Sizes.cpp
  Work.cpp
  LINK PCFGPUDialect PCFTransforms)
