pcf_library(PCFGPUDialect
  Kernel.cpp
  PCFGPU.cpp
  Ring.cpp Sharing.cpp
  LINK PCFDialect PCFLayout)
