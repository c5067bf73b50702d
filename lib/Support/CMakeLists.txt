pcf_library(PCFSupport
  AffineBuilder.cpp
  IndexProver.cpp
  TensorSizes.cpp
  LINK PCFGPUDialect)
