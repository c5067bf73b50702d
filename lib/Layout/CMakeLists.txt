pcf_library(PCFLayout
  Banks.cpp Layout.cpp
  SharedAccess.cpp)
