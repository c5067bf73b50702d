// Plans as JSON, for tuners.

#ifndef PCF_CODEGEN_PLAN_CONFIG_H
#define PCF_CODEGEN_PLAN_CONFIG_H

#include "Codegen/Plan/PlanFields.h"
#include "Target/Target.h"

#include "llvm/Support/JSON.h"

namespace mlir::pcf {

/// Of the rules by which a program is cut into kernels. Those of form 1 neither
/// merge kernels through reshapes, nor add any for speed.
constexpr int64_t kForm = 2;

/// The choices for one kernel.
struct KernelConfig {
  /// With no name and no signature, it gives every contraction the fields that
  /// no other entry does.
  std::string kernel;
  /// For its roots, in the order of `getRoots`.
  SmallVector<PlanFields, 1> plans;

  /// The rules that formed the kernel, if the config says.
  std::optional<int64_t> form;
  /// In place of a name: it is for each kernel that has this signature.
  std::string signature;

  bool isForAll() const { return kernel.empty() && signature.empty(); }

  llvm::json::Object toJson() const;
};

/// The form of the kernels that `configs` are for. Reports that named none
/// spelled out each choice, as a person would not.
int64_t getForm(ArrayRef<KernelConfig> configs);

/// Reads a file that holds one config, a list of them, or a whole report.
FailureOr<SmallVector<KernelConfig, 0>>
readConfigs(StringRef path, const Target &target, MLIRContext *context,
            function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_CONFIG_H
