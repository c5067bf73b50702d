pcf_library(PCFSupport
  AffineBuilder.cpp
  Constants.cpp
  IndexProver.cpp
  TensorSizes.cpp
  LINK PCFGPUDialect)
