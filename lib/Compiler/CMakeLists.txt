pcf_library(PCFCompiler
  Pipeline.cpp
  ReadManifest.cpp
  Registration.cpp
  Report.cpp
  ReportChart.cpp
  ReportJson.cpp
  ReportPass.cpp
  ReportTable.cpp
  LINK PCFCodegen PCFConversion PCFRuntime)
