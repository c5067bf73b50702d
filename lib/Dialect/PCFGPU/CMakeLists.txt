pcf_library(PCFGPUDialect
  Kernel.cpp
  PCFGPU.cpp
  LINK PCFDialect PCFLayout)
