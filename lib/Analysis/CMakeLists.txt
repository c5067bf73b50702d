pcf_library(PCFAnalysis
  Buffers.cpp
  Contraction.cpp
  Functions.cpp
  IndexFacts.cpp
  LINK PCFGPUDialect)
