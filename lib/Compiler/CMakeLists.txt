pcf_library(PCFCompiler
  Attempts.cpp
  Candidates.cpp
  Compile.cpp
  Parse.cpp
  Pipeline.cpp
  ReadManifest.cpp
  Registration.cpp
  Report.cpp
  ReportChart.cpp
  ReportCounts.cpp
  ReportJson.cpp
  ReportPass.cpp
  ReportTable.cpp
  LINK PCFCodegen PCFConversion PCFRuntime)
