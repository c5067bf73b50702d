#include "Analysis/Functions.h"
#include "Codegen/Form/Form.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::pcf;

static LogicalResult inlineInto(RewriterBase &rewriter, func::FuncOp function,
                                SymbolTable &symbols,
                                DenseSet<Operation *> &called,
                                int64_t &inlinedOps) {
  // Each call comes with the chain of functions that it was inlined from.
  struct Caller {
    func::FuncOp function;
    int64_t parent;
  };
  SmallVector<Caller> callers{{function, -1}};
  SmallVector<std::pair<func::CallOp, int64_t>> calls;
  function.walk([&](func::CallOp call) { calls.emplace_back(call, 0); });

  while (!calls.empty()) {
    auto [call, caller] = calls.pop_back_val();
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!callee || callee.isExternal())
      return call.emitError()
             << "cannot compile a call to " << call.getCalleeAttr()
             << ", which has no body; define it in this module";
    for (int64_t link = caller; link >= 0; link = callers[link].parent)
      if (callers[link].function == callee)
        return call.emitError()
               << "cannot compile the recursive call to "
               << call.getCalleeAttr() << "; unroll the recursion";
    if (!callee.getBody().hasOneBlock())
      return call.emitError()
             << call.getCalleeAttr()
             << " has branches; a kernel's function is one block";
    called.insert(callee);
    callers.push_back({callee, caller});

    IRMapping mapping;
    mapping.map(callee.getArguments(), call.getOperands());
    rewriter.setInsertionPoint(call);
    for (Operation &op : callee.front().without_terminator())
      rewriter.clone(op, mapping)->walk([&](Operation *copy) {
        ++inlinedOps;
        if (auto nested = dyn_cast<func::CallOp>(copy))
          calls.emplace_back(nested, callers.size() - 1);
      });
    if (inlinedOps > kMaxCopiedOps)
      return call.emitError()
             << "inlining makes more than the limit of " << kMaxCopiedOps
             << " ops; compile the parts separately";
    rewriter.replaceOp(call,
                       llvm::map_to_vector(
                           callee.front().getTerminator()->getOperands(),
                           [&](Value value) { return mapping.lookup(value); }));
  }
  return success();
}

LogicalResult pcf::inlineCalls(RewriterBase &rewriter, ModuleOp module) {
  SymbolTable symbols(module);
  SmallVector<func::FuncOp> functions = getCompiledFunctions(module);
  DenseSet<Operation *> called;
  int64_t inlinedOps = 0;
  for (func::FuncOp function : functions)
    if (failed(inlineInto(rewriter, function, symbols, called, inlinedOps)))
      return failure();
  for (func::FuncOp function : functions)
    if (function.isPrivate() && !function->hasAttr(kKernelAttr) &&
        called.contains(function))
      rewriter.eraseOp(function);
  return success();
}
