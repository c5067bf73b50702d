pcf_library(PCFLayout
  Layout.cpp
  SharedAccess.cpp)
