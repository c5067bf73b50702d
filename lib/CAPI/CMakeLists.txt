pcf_library(PCFCompileC SHARED Compile.cpp LINK PCFCompiler)

add_library(PCFLaunchC SHARED Launch.cpp)
target_link_libraries(PCFLaunchC PRIVATE PCFRuntime)
pcf_export(PCFLaunchC)

foreach(library PCFCompileC PCFLaunchC)
  target_link_options(${library} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
  set_target_properties(${library} PROPERTIES SOVERSION 1)
  pcf_product(${library})
endforeach()
