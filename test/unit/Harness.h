// Compiles and runs programs inside a unit test.

#ifndef PCF_TEST_UNIT_HARNESS_H
#define PCF_TEST_UNIT_HARNESS_H

#include "Compiler/Pipeline.h"
#include "Emulator/Emulator.h"
#include "RandomProgram.h"

namespace mlir::pcf::test {

class Harness {
public:
  Harness();

  /// Applies the module's `@__transform_main`, if it has one. Null on an error.
  OwningOpRef<ModuleOp> parse(StringRef text);

  /// Runs the first function on seeded inputs, and says how it differs from the
  /// reference, or why it did not run. Empty if all is well.
  std::string check(ModuleOp module, const RandomProgram &program);

  /// The result of a program whose one argument holds each pattern of bits in
  /// turn. It must compile and run.
  runtime::Array runOnAllBits(StringRef text, const CompileOptions &options);
  /// Likewise with the reference, for an argument of 16 bits.
  runtime::Array referOnAllBits(StringRef text);

  /// The errors since the last call.
  std::string takeErrors() { return std::exchange(errors, {}); }

private:
  MLIRContext context;
  std::string errors;
  ScopedDiagnosticHandler handler;
};

} // namespace mlir::pcf::test

#endif // PCF_TEST_UNIT_HARNESS_H
