pcf_library(PCFNumerics
  Approximations.cpp
  Instructions.cpp
  LegalizeFloats.cpp
  Precision.cpp
  SmallFloats.cpp
  LINK PCFTarget)
