pcf_library(PCFEmulator
  AmdIntrinsics.cpp
  BankConflicts.cpp
  CheckModule.cpp
  Checker.cpp
  Emulator.cpp
  Fibers.cpp
  Handlers.cpp
  HostCode.cpp
  IndexingArguments.cpp
  InlinePtx.cpp
  Instrument.cpp
  LowerReference.cpp
  Machine.cpp
  MatrixInstructions.cpp
  Memory.cpp
  NvidiaIntrinsics.cpp
  Reference.cpp
  ReferenceArithmetic.cpp
  ReferenceSmallFloats.cpp
  LINK PCFCompiler Boost::context)
set_source_files_properties(HostCode.cpp PROPERTIES
  COMPILE_DEFINITIONS PCF_RUNNER_UTILS="${PCF_RUNNER_UTILS}")
