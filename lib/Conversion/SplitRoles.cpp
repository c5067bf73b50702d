// A wave keeps its role, and its registers, from one tile to the next:
//
//   for tile { if produces A else B }  =>  if produces { for tile A }
//                                          else        { for tile B }

#include "Conversion/Conversion.h"
#include "Dialect/PCF/Transforms/Utils.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::ProducesOp;

static void assumeRole(RewriterBase &rewriter, Block &block, bool produces) {
  SmallVector<ProducesOp> questions;
  block.walk([&](ProducesOp op) { questions.push_back(op); });
  for (ProducesOp question : questions) {
    for (Operation *user : llvm::to_vector(question->getUsers())) {
      auto branch = dyn_cast<scf::IfOp>(user);
      if (!branch || branch.getNumResults())
        continue;
      if (Block *taken = produces ? branch.thenBlock() : branch.elseBlock()) {
        rewriter.eraseOp(taken->getTerminator());
        rewriter.inlineBlockBefore(taken, branch);
      }
      rewriter.eraseOp(branch);
    }
    rewriter.setInsertionPoint(question);
    rewriter.replaceOpWithNewOp<arith::ConstantIntOp>(question, produces, 1);
  }
}

LogicalResult pcf::splitRoles(RewriterBase &rewriter, gpu::GPUFuncOp kernel) {
  SmallVector<ProducesOp> questions;
  kernel.walk([&](ProducesOp op) { questions.push_back(op); });
  if (questions.empty())
    return success();
  if (!kernel.getBody().hasOneBlock() ||
      !llvm::all_equal(llvm::map_range(
          questions, [](ProducesOp op) { return op->getAttrDictionary(); })))
    return questions.back().emitOpError(
        "must be the same everywhere, in a kernel of structured code");
  Block &body = kernel.getBody().front();
  auto ops =
      llvm::to_vector(llvm::make_pointer_range(body.without_terminator()));
  rewriter.setInsertionPoint(body.getTerminator());
  auto branch =
      scf::IfOp::create(rewriter, kernel.getLoc(),
                        rewriter.clone(*questions.front())->getResult(0),
                        /*withElseRegion=*/true);
  for (Block *side : {branch.thenBlock(), branch.elseBlock()}) {
    rewriter.setInsertionPointToStart(side);
    IRMapping mapping;
    for (Operation *op : ops)
      rewriter.clone(*op, mapping);
    assumeRole(rewriter, *side, side == branch.thenBlock());
  }
  for (Operation *op : llvm::reverse(ops))
    rewriter.eraseOp(op);
  eraseDeadOps(rewriter, kernel);
  return success();
}
