find_package(GTest REQUIRED)
find_program(PCF_LIT NAMES lit llvm-lit REQUIRED HINTS ${LLVM_TOOLS_BINARY_DIR})

pcf_tool(pcf-host-opt lib/HostOpt.cpp LINK PCFTransforms)
pcf_tool(pcf-unit-tests
  unit/Harness.cpp
  unit/HugeArraysTest.cpp
  unit/NumbersTest.cpp
  unit/ProgramWriter.cpp
  unit/RandomProgram.cpp
  unit/RandomProgramsTest.cpp
  unit/RandomTiling.cpp
  LINK PCFCompiler PCFEmulator GTest::gtest_main)
set_target_properties(pcf-unit-tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/unit)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
configure_file(unit/lit.site.cfg.py.in unit/lit.site.cfg.py @ONLY)
add_custom_target(check-pcf
  COMMAND ${PCF_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/unit
  DEPENDS pcf-compile pcf-host-opt pcf-opt pcf-run pcf-unit-tests PCFReference
  USES_TERMINAL)
