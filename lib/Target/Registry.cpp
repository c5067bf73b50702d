#include "Target/AMDGPU/AMDGPU.h"

using namespace mlir;
using namespace mlir::pcf;

const Target *pcf::findTarget(StringRef name, StringRef chip,
                              function_ref<InFlightDiagnostic()> emitError) {
  SetVector<StringRef> names, chips;
  for (const Target *target : amd::getTargets()) {
    names.insert(target->getChip().target);
    if (target->getChip().target != name)
      continue;
    if (chip.empty() || chip == target->getChip().name)
      return target;
    chips.insert(target->getChip().name);
  }
  if (chips.empty())
    emitError() << "unknown target '" << name << "'; choose one of "
                << llvm::join(names, ", ");
  else
    emitError() << "unknown chip '" << chip << "' for " << name
                << "; choose one of " << llvm::join(chips, ", ");
  return nullptr;
}

void pcf::registerTargetDialects(DialectRegistry &registry) {
  amd::registerDialects(registry);
}
