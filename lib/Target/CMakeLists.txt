pcf_dialect(AMDGPU/AMDGPU.td AMDGPU/AMDGPU pcf_amdgpu)
pcf_library(PCFTarget
  AMDGPU/Chips.cpp
  AMDGPU/Convert.cpp
  AMDGPU/ConvertMemory.cpp
  AMDGPU/ConvertReductions.cpp
  AMDGPU/Expand.cpp
  AMDGPU/Instructions.cpp
  AMDGPU/Serialize.cpp
  Registry.cpp
  LINK PCFAnalysis PCFTransforms lldELF lldCommon)
set_source_files_properties(AMDGPU/Serialize.cpp PROPERTIES
  COMPILE_DEFINITIONS PCF_ROCM_ROOT="${PCF_ROCM_ROOT}")
