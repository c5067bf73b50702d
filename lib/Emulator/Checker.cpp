#include "Emulator/Emulator.h"

#include "Runtime/Case.h"
#include "pcf/Dialect/PCF/IR/PCF.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::emulator;
using runtime::Array;
using runtime::Error;

static runtime::Result<std::vector<Array>>
cloneAll(std::span<const Array> arrays) {
  std::vector<Array> copies;
  for (const Array &array : arrays) {
    runtime::Result<Array> copy = array.clone();
    if (!copy)
      return copy.error();
    copies.push_back(std::move(*copy));
  }
  return copies;
}

runtime::Result<Checker> Checker::prepare(const runtime::Call &call) {
  auto copies = cloneAll(call.getArguments());
  if (!copies)
    return copies.error();
  Checker checker;
  checker.arguments = std::move(*copies);
  return checker;
}

static bool hasGpuScopes(ModuleOp program) {
  return program
      .walk([](ParallelOpInterface op) {
        return isa<SequentialScopeAttr, TestScopeAttr>(op.getScope())
                   ? WalkResult::advance()
                   : WalkResult::interrupt();
      })
      .wasInterrupted();
}

runtime::Result<std::vector<Array>>
Checker::getExpected(ModuleOp program, const runtime::Function &function,
                     Sums sums) const {
  if (hasGpuScopes(program))
    return Error{"PCF with GPU scopes cannot be its own reference; name a "
                 "linalg program with --reference"};
  auto updated = cloneAll(arguments);
  if (!updated)
    return updated.error();
  auto expected = runReference(program, function.name, *updated, sums);
  if (failed(expected))
    return Error{};
  for (auto [index, value] : llvm::enumerate(function.values)) {
    if (value.role == runtime::Role::Inout)
      expected->push_back(std::move((*updated)[index]));
    else if (value.isArgument() &&
             (*updated)[index].findMismatch(arguments[index]))
      return Error{"check failed for argument " + std::to_string(index) +
                   ": only the reference writes it"};
  }
  return std::move(*expected);
}

static bool hasNarrowSums(ModuleOp program) {
  return program
      .walk([](Operation *op) {
        auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
        bool reduces = linalgOp ? linalgOp.getNumReductionLoops() > 0
                                : isa<linalg::AggregatedOpInterface>(op);
        return reduces && llvm::any_of(op->getResultTypes(),
                                       [](Type type) {
                                         auto number = dyn_cast<FloatType>(
                                             getElementTypeOrSelf(type));
                                         return number &&
                                                number.getWidth() < 32;
                                       })
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

Sums emulator::getKernelSums(ModuleOp program) {
  return hasNarrowSums(program) ? Sums::InF32 : Sums::AsWritten;
}

runtime::Result<Sums> Checker::check(ModuleOp program,
                                     const runtime::Call &call) const {
  auto compare = [&](Sums sums) -> std::optional<Error> {
    auto expected = getExpected(program, *call.function, sums);
    return expected ? runtime::findMismatch(call, *expected) : expected.error();
  };
  std::optional<Error> error = compare(Sums::AsWritten);
  if (!error)
    return Sums::AsWritten;
  // The kernels round a narrow sum once, where the program rounds each term.
  if (!error->message.empty() && hasNarrowSums(program) &&
      !compare(Sums::InF32))
    return Sums::InF32;
  return *error;
}
