find_package(GTest REQUIRED)
find_program(PCF_LIT NAMES lit llvm-lit REQUIRED HINTS ${LLVM_TOOLS_BINARY_DIR})

pcf_tool(pcf-host-opt lib/HostOpt.cpp LINK PCFTransforms)
pcf_tool(pcf-rival-host lib/RivalHost.cpp LINK PCFCompileC PCF::MLIR)
set_target_properties(pcf-rival-host PROPERTIES ENABLE_EXPORTS ON)

add_library(PCFStandInDriver OBJECT lib/StandInDriver.cpp)
add_library(PCFStandInCuda SHARED $<TARGET_OBJECTS:PCFStandInDriver>)
set_target_properties(PCFStandInCuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
add_library(PCFStandInHip SHARED $<TARGET_OBJECTS:PCFStandInDriver>)
set_target_properties(PCFStandInHip PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 7)
add_library(PCFStandInWrappers SHARED lib/StandInWrappers.cpp)
target_link_libraries(PCFStandInWrappers PRIVATE PCFStandInHip)
set_target_properties(PCFStandInCuda PCFStandInHip PCFStandInWrappers PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stand-ins)
add_executable(pcf-c-host lib/CHost.c)
target_link_libraries(pcf-c-host PRIVATE PCFCompileC PCFLaunchC PCFStandInHip)

# Here it is built for the linters; a test builds it against the installed package.
pcf_tool(pcf-embed-example ../examples/embed/Host.cpp LINK PCFEmulator)

# Only `tools/dev lint` builds it, since it needs Clang's headers.
add_library(PCFTidyPlugin MODULE EXCLUDE_FROM_ALL lint/OwnCodeOnly.cpp)
pcf_match_llvm(PCFTidyPlugin)

pcf_tool(pcf-unit-tests
  unit/ApproximationsTest.cpp
  unit/FencesTest.cpp
  unit/Harness.cpp
  unit/HugeArraysTest.cpp
  unit/IndexFactsTest.cpp
  unit/IndexProverTest.cpp
  unit/NumbersTest.cpp
  unit/OverlapTest.cpp
  unit/ProgramWriter.cpp
  unit/RandomConvolution.cpp
  unit/RandomGraph.cpp
  unit/RandomProgram.cpp
  unit/RandomProgramsTest.cpp
  unit/RandomQuantized.cpp
  unit/RandomSoftmax.cpp
  unit/RandomTiling.cpp
  unit/SizesTest.cpp
  unit/SwizzleTest.cpp
  unit/ThreadsTest.cpp
  LINK PCFCompiler PCFEmulator GTest::gtest_main)
set_target_properties(pcf-unit-tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/unit)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
configure_file(unit/lit.site.cfg.py.in unit/lit.site.cfg.py @ONLY)
add_custom_target(check-pcf
  COMMAND ${PCF_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/unit
  DEPENDS pcf-c-host pcf-compile pcf-host-opt pcf-launch pcf-lsp-server pcf-opt pcf-rival-host pcf-run
    pcf-unit-tests PCFReference PCFStandInCuda PCFStandInWrappers $<TARGET_NAME_IF_EXISTS:PCFPlugin>
  USES_TERMINAL)
