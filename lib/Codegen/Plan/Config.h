// Plans as JSON, for tuners.

#ifndef PCF_CODEGEN_PLAN_CONFIG_H
#define PCF_CODEGEN_PLAN_CONFIG_H

#include "Codegen/Plan/PlanFields.h"
#include "Target/Target.h"

#include "llvm/Support/JSON.h"

namespace mlir::pcf {

/// The choices for one kernel.
struct KernelConfig {
  /// Empty for every contraction that no other entry names.
  std::string kernel;
  /// For its roots, in the order of `Kernel::getRoots`.
  SmallVector<PlanFields, 1> plans;

  llvm::json::Object toJson() const;
};

/// Reads a file that holds one config, a list of them, or a whole report.
FailureOr<SmallVector<KernelConfig, 0>>
readConfigs(StringRef path, const Target &target, MLIRContext *context,
            function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_CONFIG_H
