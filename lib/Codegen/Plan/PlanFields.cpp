#include "Codegen/Plan/PlanFields.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::PlanAttr;

PlanFields PlanFields::of(PlanAttr plan) {
  return {plan.getStrategy(),    plan.getTile(),        plan.getHint(),
          plan.getWaves(),       plan.getThreads(),     plan.getRun(),
          plan.getInstruction(), plan.getStages(),      plan.getSplit(),
          plan.getWorkgroups(),  plan.getPromote(),     plan.getStreamed(),
          plan.getPromotions(),  plan.getAccumulator(), plan.getReason(),
          plan.getCopies(),      plan.getSchedule(),    plan.getBand(),
          plan.getRedo(),        plan.getRoles(),       plan.getStreamK()};
}

PlanAttr PlanFields::toAttr(MLIRContext *context) const {
  return PlanAttr::get(context, strategy, tile, hint, waves, threads, run,
                       instruction, stages, split, workgroups, promote,
                       streamed, promotions, accumulator, reason, copies,
                       schedule, band, redo, roles, streamK);
}

void PlanFields::fillFrom(const PlanFields &other) {
  auto fill = [&](auto... fields) {
    ((this->*fields = this->*fields ? this->*fields : other.*fields), ...);
  };
  fill(&PlanFields::strategy, &PlanFields::tile, &PlanFields::waves,
       &PlanFields::threads, &PlanFields::run, &PlanFields::instruction,
       &PlanFields::stages, &PlanFields::split, &PlanFields::workgroups,
       &PlanFields::streamK);
}
