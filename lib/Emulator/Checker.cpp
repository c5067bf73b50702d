#include "Emulator/Checker.h"

#include "pcf/Dialect/PCF/IR/PCF.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::emulator;
using runtime::Array;
using runtime::Error;
using runtime::Expected;
using runtime::Result;

static Result<std::vector<Array>> copyAll(std::span<const Array> arrays,
                                          Arithmetic arithmetic) {
  std::vector<Array> copies;
  for (const Array &array : arrays) {
    Result<Array> copy =
        arithmetic >= Arithmetic::Wide ? array.widen() : array.clone();
    if (!copy)
      return copy.error();
    copies.push_back(std::move(*copy));
  }
  return copies;
}

Result<Checker> Checker::prepare(const runtime::Call &call) {
  auto copies = copyAll(call.getArguments(), Arithmetic::AsWritten);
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

Result<std::vector<Array>> Checker::compute(ModuleOp program,
                                            const runtime::Function &function,
                                            Arithmetic arithmetic) const {
  if (hasGpuScopes(program))
    return Error{"PCF with GPU scopes cannot be its own reference; name a "
                 "linalg program with --reference"};
  auto updated = copyAll(arguments, arithmetic);
  if (!updated)
    return updated.error();
  auto results = runReference(program, function.name, *updated, arithmetic);
  if (failed(results))
    return Error{};
  for (auto [index, value] : llvm::enumerate(function.values)) {
    if (value.role == runtime::Role::Inout)
      results->push_back(std::move((*updated)[index]));
    else if (value.isArgument() && arithmetic < Arithmetic::Wide &&
             !std::ranges::equal((*updated)[index].getBytes(),
                                 arguments[index].getBytes()))
      return Error{"check failed for argument " + std::to_string(index) +
                   ": only the reference writes it"};
  }
  return std::move(*results);
}

static std::vector<Expected> expect(std::vector<Array> results) {
  std::vector<Expected> expected;
  expected.reserve(results.size());
  for (Array &result : results)
    expected.push_back({std::move(result)});
  return expected;
}

Result<std::vector<Expected>>
Checker::getExpected(ModuleOp program,
                     const runtime::Function &function) const {
  // A long sum in a narrow type loses so much that it would excuse anything.
  auto written = compute(program, function, Arithmetic::SumsInF32);
  if (!written)
    return written.error();
  std::vector<Expected> expected = expect(std::move(*written));
  // A program that has no wide form, as one that reads the bits of vectors, is
  // held to what it gives as written.
  ScopedDiagnosticHandler silence(program.getContext(), [](Diagnostic &) {});
  for (Arithmetic arithmetic : {Arithmetic::Wide, Arithmetic::WideTiesUp}) {
    auto wide = compute(program, function, arithmetic);
    for (size_t index = 0; wide && index < expected.size(); ++index)
      expected[index].wide.push_back(std::move((*wide)[index]));
    if (!mayRoundAtTies(program))
      break;
  }
  return expected;
}

static bool isAllNan(const Expected &expected) {
  const Array &array = expected.written;
  return array.getCount() &&
         llvm::all_of(llvm::seq(array.getCount()), [&](size_t index) {
           return std::isnan(array.get(index));
         });
}

Result<Verdict> Checker::check(ModuleOp program,
                               const runtime::Call &call) const {
  // Most results are the program's own, and need no other reference.
  auto written = compute(program, *call.function, Arithmetic::AsWritten);
  if (!written)
    return written.error();
  std::vector<Expected> own = expect(std::move(*written));
  Verdict verdict{!findMismatch(call, own), llvm::any_of(own, isAllNan)};
  if (verdict.isAsWritten)
    return verdict;
  auto expected = getExpected(program, *call.function);
  if (!expected)
    return expected.error();
  std::optional<Error> error = findMismatch(call, *expected);
  return error ? Result<Verdict>(*error) : verdict;
}
