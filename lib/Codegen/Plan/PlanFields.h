#ifndef PCF_CODEGEN_PLAN_PLANFIELDS_H
#define PCF_CODEGEN_PLAN_PLANFIELDS_H

#include "pcf/Dialect/PCFGPU/PCFGPU.h"

namespace mlir::pcf {

/// A `#pcf_gpu.plan` that can be changed. What is empty is left open.
struct PlanFields {
  std::optional<pcf_gpu::Strategy> strategy;
  DenseI64ArrayAttr tile, hint, waves, threads;
  std::optional<int64_t> run;
  pcf_gpu::InstructionAttrInterface instruction;
  std::optional<int64_t> stages, split, workgroups;
  DenseI64ArrayAttr promote;
  std::optional<int64_t> streamed;
  ArrayAttr promotions;
  pcf_gpu::LayoutAttr accumulator;
  StringAttr reason;
  std::optional<pcf_gpu::Copies> copies;
  std::optional<pcf_gpu::Schedule> schedule;
  std::optional<int64_t> band;
  pcf_gpu::InstructionAttrInterface redo;
  pcf_gpu::RolesAttr roles;
  std::optional<int64_t> streamK;

  static PlanFields of(pcf_gpu::PlanAttr plan);
  pcf_gpu::PlanAttr toAttr(MLIRContext *context) const;

  bool isWhole() const { return accumulator != nullptr; }
  /// Takes from `other` the choices that are open here.
  void fillFrom(const PlanFields &other);
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_PLANFIELDS_H
