#ifndef PCF_CODEGEN_PLAN_ATTENTION_PLANATTENTION_H
#define PCF_CODEGEN_PLAN_ATTENTION_PLANATTENTION_H

#include "Analysis/Attention.h"
#include "Codegen/Plan/Plan.h"

namespace mlir::pcf {

/// Why no plan fits queries, keys and values of these types and head sizes, or
/// null if one does.
const char *findAttentionObstacle(const Target &target, ArrayRef<Type> types,
                                  int64_t depth, int64_t features);

/// As how many numbers of the instruction's type each weight is multiplied.
int64_t countTerms(const Attention &attention,
                   const pcf_gpu::Instruction &instruction);

/// Gives the inner product its plan too.
FailureOr<Candidate> planAttention(const Problem &problem,
                                   const Attention &attention);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_ATTENTION_PLANATTENTION_H
