pcf_tablegen(Passes.td Passes.h.inc "-gen-pass-decls -name=PCFCodegen")
pcf_library(PCFCodegen
  Distribute/Distribute.cpp
  Distribute/DistributeMatrix.cpp
  Distribute/DistributeParallel.cpp
  Distribute/LaneBuilder.cpp
  Distribute/Tile.cpp
  Form/CheckSupported.cpp
  Form/Decompose.cpp
  Form/Form.cpp
  Form/InlineCalls.cpp
  Form/MarkRoots.cpp
  Form/NormalizeContractions.cpp
  Form/UnifySizes.cpp
  Passes.cpp
  Plan/MatrixLayouts.cpp
  Plan/Plan.cpp
  Plan/PlanMatrix.cpp
  Plan/PlanParallel.cpp
  Schedule/PlainLoop.cpp
  Schedule/Schedule.cpp
  Schedule/StepBuilder.cpp
  LINK PCFAnalysis PCFTransforms PCFTarget)
