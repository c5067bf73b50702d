pcf_library(PCFEmulator
  CheckModule.cpp
  Checker.cpp
  Emulator.cpp
  Fibers.cpp
  HostCode.cpp
  Instrument.cpp
  Intrinsics.cpp
  Machine.cpp
  MatrixInstructions.cpp
  Memory.cpp
  Reference.cpp
  LINK PCFCompiler Boost::context)
set_source_files_properties(HostCode.cpp PROPERTIES
  COMPILE_DEFINITIONS PCF_RUNNER_UTILS="${PCF_RUNNER_UTILS}")
