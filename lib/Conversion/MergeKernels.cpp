// Layers that are alike give kernels that differ in nothing but their names.

#include "Analysis/Functions.h"
#include "Conversion/Conversion.h"

#include <unordered_map>

using namespace mlir;
using namespace mlir::pcf;

static llvm::hash_code hashKernel(gpu::GPUFuncOp kernel) {
  llvm::hash_code hash = hash_value(kernel.getFunctionType());
  kernel.getBody().walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

bool pcf::areEqualKernels(gpu::GPUFuncOp first, gpu::GPUFuncOp second) {
  auto getUnnamed = [](gpu::GPUFuncOp kernel) {
    NamedAttrList attributes(kernel->getAttrDictionary());
    attributes.erase(SymbolTable::getSymbolAttrName());
    return attributes;
  };
  return getUnnamed(first) == getUnnamed(second) &&
         OperationEquivalence::isRegionEquivalentTo(
             &first.getBody(), &second.getBody(),
             OperationEquivalence::IgnoreLocations);
}

void pcf::mergeEqualKernels(gpu::GPUModuleOp kernels) {
  std::unordered_map<size_t, SmallVector<gpu::GPUFuncOp>> byHash;
  DenseMap<StringAttr, gpu::GPUFuncOp> kept;
  for (auto kernel :
       llvm::make_early_inc_range(kernels.getOps<gpu::GPUFuncOp>())) {
    SmallVector<gpu::GPUFuncOp> &alike = byHash[hashKernel(kernel)];
    auto *same = llvm::find_if(alike, [&](gpu::GPUFuncOp other) {
      return areEqualKernels(other, kernel);
    });
    if (same == alike.end()) {
      alike.push_back(kernel);
      continue;
    }
    kept[kernel.getNameAttr()] = *same;
    kernel.erase();
  }
  for (auto function : kernels->getBlock()->getOps<func::FuncOp>())
    for (auto launch : function.getOps<gpu::LaunchFuncOp>())
      if (gpu::GPUFuncOp same = kept.lookup(launch.getKernelName());
          same && launch.getKernelModuleName() == kernels.getName()) {
        launch->setDiscardableAttr(kOriginAttr, launch.getKernelName());
        launch.setKernelAttr(SymbolRefAttr::get(kernels.getNameAttr(),
                                                FlatSymbolRefAttr::get(same)));
      }
}
