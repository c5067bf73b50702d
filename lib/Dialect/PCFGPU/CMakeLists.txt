pcf_library(PCFGPUDialect
  Kernel.cpp
  LayoutAttr.cpp
  PCFGPU.cpp
  Ring.cpp
  Verifiers.cpp
  LINK PCFDialect PCFLayout)
