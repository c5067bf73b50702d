pcf_library(PCFCompiler
  Pipeline.cpp
  ReadManifest.cpp
  Registration.cpp
  LINK PCFCodegen PCFConversion PCFRuntime)
