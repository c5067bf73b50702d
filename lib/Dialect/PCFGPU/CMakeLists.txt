pcf_library(PCFGPUDialect
  Kernel.cpp
  PCFGPU.cpp
  Ring.cpp
  LINK PCFDialect PCFLayout)
