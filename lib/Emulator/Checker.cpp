#include "Emulator/Emulator.h"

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

std::optional<Error>
Checker::compare(ModuleOp program, const runtime::Call &call, Sums sums) const {
  auto updated = cloneAll(arguments);
  if (!updated)
    return updated.error();
  auto expected = runReference(program, call.function->name, *updated, sums);
  if (failed(expected))
    return Error{};
  if (expected->size() != call.getOutputs().size())
    return Error{"check failed: the reference has another number of results"};
  for (auto [kind, got, want] : {std::tuple("result ", call.getOutputs(),
                                            std::span<const Array>(*expected)),
                                 std::tuple("argument ", call.getArguments(),
                                            std::span<const Array>(*updated))})
    for (size_t index = 0; index < got.size(); ++index)
      if (std::optional<std::string> mismatch =
              got[index].findMismatch(want[index]))
        return Error{"check failed for " + (kind + std::to_string(index)) +
                     ": " + *mismatch};
  return std::nullopt;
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

runtime::Result<Sums> Checker::check(ModuleOp program,
                                     const runtime::Call &call) const {
  std::optional<Error> error = compare(program, call, Sums::AsWritten);
  if (!error)
    return Sums::AsWritten;
  // The kernels round a narrow sum once, where the program rounds each term.
  if (!error->message.empty() && hasNarrowSums(program) &&
      !compare(program, call, Sums::InF32))
    return Sums::InF32;
  return *error;
}
