pcf_tablegen(Passes.td Passes.h.inc "-gen-pass-decls -name=PCFConversion")
pcf_library(PCFConversion
  Allocate.cpp
  AssignWorkers.cpp
  Elements.cpp
  FlatView.cpp
  Grid.cpp
  IndexBuilder.cpp
  Launches.cpp
  LowerAccesses.cpp
  LowerDecodes.cpp
  LowerMatrixOps.cpp
  MergeKernels.cpp
  Outline.cpp
  Packed.cpp
  Passes.cpp
  ReuseWorkspaces.cpp
  Runs.cpp
  SplitCarriedVectors.cpp
  SplitRoles.cpp
  StreamK.cpp
  TileMaps.cpp
  TileOrder.cpp
  LINK PCFAnalysis PCFNumerics PCFTransforms PCFTarget)
