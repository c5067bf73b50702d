pcf_dialect(AMDGPU/AMDGPU.td AMDGPU/AMDGPU pcf_amdgpu)
pcf_dialect(NVPTX/NVPTX.td NVPTX/NVPTX pcf_nvptx)
pcf_library(PCFTarget
  AMDGPU/Chips.cpp
  AMDGPU/CodeObject.cpp
  AMDGPU/Convert.cpp
  AMDGPU/ConvertMemory.cpp
  AMDGPU/Instructions.cpp
  AMDGPU/Serialize.cpp
  LLVM/BackEnd.cpp
  LLVM/ConvertSmallFloats.cpp
  LLVM/Expand.cpp
  LLVM/Globals.cpp
  LLVM/KernelConverter.cpp
  LLVM/MemoryConverter.cpp
  NVPTX/Chips.cpp
  NVPTX/Convert.cpp
  NVPTX/ConvertMemory.cpp
  NVPTX/ConvertRoles.cpp
  NVPTX/ConvertWgmma.cpp
  NVPTX/EncodeTileMap.cpp
  NVPTX/InlinePtx.cpp
  NVPTX/Instructions.cpp
  NVPTX/Serialize.cpp
  Registry.cpp
  LINK PCFAnalysis PCFTransforms)
if(PCF_ENABLE_LLD)
  target_sources(PCFTarget PRIVATE AMDGPU/Link.cpp)
  target_link_libraries(PCFTarget PRIVATE lldELF lldCommon)
else()
  target_sources(PCFTarget PRIVATE AMDGPU/NoLinker.cpp)
endif()
set_source_files_properties(AMDGPU/Serialize.cpp PROPERTIES
  COMPILE_DEFINITIONS PCF_ROCM_ROOT="${PCF_ROCM_ROOT}")
