#include "pcf/Compiler.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>
#include <latch>
#include <thread>

using namespace mlir;
using namespace mlir::pcf;

constexpr int kThreads = 8;

/// All that compiling program `number` gives. Each calls the device libraries.
static std::string compileProgram(MLIRContext &context, int number) {
  std::string text = llvm::formatv(R"(
    !a = tensor<{0}x96xf16>
    !b = tensor<96x{1}xf16>
    !c = tensor<{0}x{1}xf32>
    func.func @main(%a: !a, %b: !b, %c: !c) -> !c {{
      %0 = linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c) -> !c
      %1 = linalg.tanh ins(%0 : !c) outs(%c : !c) -> !c
      return %1 : !c
    })",
                                   1 + 40 * number, 200 - 8 * number);
  constexpr std::array kTargets{"gfx90a", "gfx942", "gfx950"};
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, &context);
  FailureOr<Compilation> result =
      compile(*module, {.target = kTargets[number % kTargets.size()],
                        .report = ReportFormat::Json});
  EXPECT_TRUE(succeeded(result));
  return succeeded(result) ? result->code + result->manifest + result->report
                           : "";
}

static std::unique_ptr<MLIRContext> makeContext() {
  DialectRegistry registry;
  registerDialects(registry);
  return std::make_unique<MLIRContext>(registry);
}

/// With no `shared` context, each thread makes its own.
static void expectSameAsAlone(MLIRContext *shared) {
  std::array<std::string, kThreads> results;
  std::latch start(kThreads);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int number = 0; number < kThreads; ++number)
    threads.emplace_back([&, number] {
      start.arrive_and_wait();
      results[number] =
          compileProgram(shared ? *shared : *makeContext(), number);
    });
  for (std::thread &thread : threads)
    thread.join();
  for (int number = 0; number < kThreads; ++number)
    EXPECT_TRUE(results[number] == compileProgram(*makeContext(), number))
        << "program " << number;
}

TEST(Threads, WithTheirOwnContextsGiveTheSameBytes) {
  expectSameAsAlone(nullptr);
}

TEST(Threads, WithOneContextGiveTheSameBytes) {
  std::unique_ptr<MLIRContext> context = makeContext();
  context->loadAllAvailableDialects();
  expectSameAsAlone(context.get());
}
