# This library links no LLVM, so that it can go where only a GPU driver is.
add_library(PCFRuntime STATIC
  Array.cpp
  Call.cpp
  ElementType.cpp
  Image.cpp
  Manifest.cpp
  Npy.cpp)
target_link_libraries(PCFRuntime PRIVATE nlohmann_json::nlohmann_json)
