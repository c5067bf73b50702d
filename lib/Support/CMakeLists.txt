pcf_library(PCFSupport
  AffineBuilder.cpp
  Constants.cpp
  Coverage.cpp
  IndexProver.cpp
  TensorSizes.cpp
  TensorViews.cpp
  LINK PCFGPUDialect)
