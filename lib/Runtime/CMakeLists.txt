# This library links no LLVM, so that it can go where only a GPU driver is.
add_library(PCFRuntime STATIC
  Array.cpp
  Binding.cpp
  Call.cpp
  Case.cpp
  DeviceBuffers.cpp
  ElementType.cpp
  Files.cpp
  Gpu.cpp
  Image.cpp
  Judge.cpp
  Manifest.cpp
  ManifestJson.cpp
  Npy.cpp
  Overlap.cpp
  Program.cpp
  Report.cpp
  Timing.cpp
  Trial.cpp)
target_link_libraries(PCFRuntime PRIVATE
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ${CMAKE_DL_LIBS})
target_compile_options(PCFRuntime PRIVATE -fexceptions)
pcf_export(PCFRuntime)
