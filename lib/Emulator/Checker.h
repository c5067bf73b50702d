// Compares what a call has written with what a program gives.

#ifndef PCF_EMULATOR_CHECKER_H
#define PCF_EMULATOR_CHECKER_H

#include "Emulator/Reference.h"
#include "Runtime/Case.h"

namespace mlir::pcf::emulator {

/// The arguments of `function` whose integers may end up as an index, a shift
/// or an exponent, or in an assertion. Not every value is valid for those.
std::set<size_t> findIndexingArguments(func::FuncOp function);

struct Verdict {
  /// Whether the results are within one rounding of the program's own.
  bool isAsWritten = true;
  /// If so, the check has shown little.
  bool isAllNan = false;
};

class Checker {
public:
  /// Keeps the arguments as they are before `call` runs.
  static runtime::Result<Checker> prepare(const runtime::Call &call);

  /// If the reference cannot run, the error is empty and has been reported as a
  /// diagnostic.
  runtime::Result<Verdict> check(ModuleOp program,
                                 const runtime::Call &call) const;

  /// What the call should leave in the values that it writes. Fails likewise.
  runtime::Result<std::vector<runtime::Expected>>
  getExpected(ModuleOp program, const runtime::Function &function) const;

private:
  runtime::Result<std::vector<runtime::Array>>
  compute(ModuleOp program, const runtime::Function &function,
          Arithmetic arithmetic) const;

  std::vector<runtime::Array> arguments;
};

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_CHECKER_H
