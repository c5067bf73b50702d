pcf_library(PCFGPUDialect
  PCFGPU.cpp
  LINK PCFDialect PCFLayout)
