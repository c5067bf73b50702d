pcf_library(PCFNumerics
  Approximations.cpp
  Fp8.cpp
  Instructions.cpp
  LegalizeFloats.cpp
  Precision.cpp
  LINK PCFTarget)
