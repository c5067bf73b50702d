// Workgroups that hand each other sums need both fences of an arrival.

#include "Harness.h"
#include "pcf/Emulator.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "gtest/gtest.h"

using namespace mlir;
using namespace mlir::pcf;

constexpr StringLiteral kProduct = R"(
func.func @main(%a: tensor<32x96xf16>, %b: tensor<96x32xf16>, %c: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<32x96xf16>, tensor<96x32xf16>) outs(%c : tensor<32x32xf32>) -> tensor<32x32xf32>
  return %0 : tensor<32x32xf32>
})";

/// What the emulator says once the device's fences of that kind are gone.
static std::string checkWithout(LLVM::AtomicOrdering ordering) {
  test::Harness harness;
  OwningOpRef<ModuleOp> program = harness.parse(kProduct);
  FailureOr<Compiled> compiled = runPipeline(
      *program, {.tile = "32x32x16", .emit = Emit::Rocdl, .streamK = "3"});
  if (failed(compiled))
    return harness.takeErrors();
  compiled->module->walk([&](LLVM::FenceOp fence) {
    if (fence.getSyncscope() == "agent" && fence.getOrdering() == ordering)
      fence.erase();
  });
  return failed(checkOnEmulator(*compiled->module, *program))
             ? harness.takeErrors()
             : "passed";
}

TEST(Fences, OrderTheParts) {
  EXPECT_EQ(checkWithout(LLVM::AtomicOrdering::not_atomic), "passed");
}

TEST(Fences, AreMissed) {
  for (auto ordering :
       {LLVM::AtomicOrdering::release, LLVM::AtomicOrdering::acquire}) {
    std::string said = checkWithout(ordering);
    EXPECT_TRUE(StringRef(said).contains("race")) << said;
  }
}
