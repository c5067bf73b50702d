pcf_library(PCFDriver common/Driver.cpp LINK PCFCompiler)
target_include_directories(PCFDriver PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
set_source_files_properties(common/Driver.cpp PROPERTIES
  COMPILE_DEFINITIONS PCF_VERSION="${PROJECT_VERSION}")

pcf_tool(pcf-opt pcf-opt/pcf-opt.cpp LINK PCFCompiler)
pcf_tool(pcf-compile pcf-compile/pcf-compile.cpp LINK PCFDriver)
pcf_tool(pcf-run pcf-run/pcf-run.cpp LINK PCFDriver PCFEmulator)
