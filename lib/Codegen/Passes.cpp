#include "Codegen/Passes.h"

#include "Analysis/Functions.h"
#include "Analysis/Kernels.h"
#include "Codegen/Distribute/Distribute.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Plan/Plan.h"
#include "Codegen/Schedule/Schedule.h"
#include "Codegen/Tile/Tiling.h"
#include "Dialect/PCF/Transforms/Tidy.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::pcf {
#define GEN_PASS_DEF_DISTRIBUTEANDPROMOTEPASS
#define GEN_PASS_DEF_FORMKERNELSPASS
#define GEN_PASS_DEF_PLANPASS
#define GEN_PASS_DEF_SCHEDULEPASS
#define GEN_PASS_DEF_TIDYPASS
#define GEN_PASS_DEF_TILEPASS
#include "Codegen/Passes.h.inc"
} // namespace mlir::pcf

using namespace mlir;
using namespace mlir::pcf;

static LogicalResult
forEachFunction(ModuleOp module,
                function_ref<LogicalResult(func::FuncOp)> run) {
  return success(
      llvm::all_of(getCompiledFunctions(module), [&](func::FuncOp function) {
        return succeeded(run(function));
      }));
}

static LogicalResult tileRoots(RewriterBase &rewriter, func::FuncOp function) {
  for (const Kernel &kernel : findKernels(function.front()))
    for (linalg::LinalgOp root : kernel.getRoots()) {
      bool isSplit = pcf_gpu::getPlan(root).getSplit() > 1;
      if (isSplit ? failed(splitReduction(rewriter, root))
                  : root == kernel.op && failed(tileRoot(rewriter, root)))
        return failure();
    }
  resolveSizes(rewriter, function);
  eraseDeadOps(rewriter, function);
  return success();
}

static bool hasPlansToComplete(func::FuncOp function) {
  return function
      .walk([](linalg::LinalgOp op) {
        pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(op);
        return plan && !plan.getAccumulator() &&
                       !op->getParentOfType<ParallelOpInterface>()
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

namespace {
using Planner = function_ref<LogicalResult(func::FuncOp)>;

/// A pass with the planner's options.
template <typename Base>
struct PlanningPass : Base {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registerTargetDialects(registry);
  }

  /// Calls `run` with each function and the means to plan it.
  void runPlanning(function_ref<LogicalResult(func::FuncOp, Planner)> run) {
    ModuleOp module = this->getOperation();
    auto emitError = [&] { return mlir::emitError(module.getLoc()); };
    const Target *target = findTarget(this->target, this->chip, emitError);
    if (!target)
      return this->signalPassFailure();
    FailureOr<PlanOptions> options =
        PlanOptions::parse({this->tile, this->strategy, this->splitK,
                            this->persistent, this->config},
                           *target, module.getContext(), emitError);
    if (failed(options))
      return this->signalPassFailure();
    options->fallbacks.assign(this->fallbacks.begin(), this->fallbacks.end());
    options->alternative = this->alternative;

    llvm::StringSet<> names{""};
    auto plan = [&](func::FuncOp function) {
      FailureOr<unsigned> count = planKernels(function, *target, *options);
      for (unsigned index : llvm::seq(count.value_or(0)))
        names.insert(getKernelName(function, index));
      return LogicalResult(count);
    };
    if (failed(forEachFunction(module, [&](func::FuncOp function) {
          return run(function, plan);
        })))
      return this->signalPassFailure();
    for (const KernelConfig &config : options->configs)
      if (!names.contains(config.kernel)) {
        emitError() << this->config << ": the program has no kernel '"
                    << config.kernel
                    << "'; take the names from its own --report=json";
        return this->signalPassFailure();
      }
  }
};

struct FormKernelsPass final : pcf::impl::FormKernelsPassBase<FormKernelsPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    if (getCompiledFunctions(getOperation()).empty()) {
      emitError(getOperation().getLoc(),
                "the module has no function to compile; put a "
                "func.func with a body at its top level");
      return signalPassFailure();
    }
    if (failed(inlineCalls(rewriter, getOperation())) ||
        failed(forEachFunction(getOperation(), [&](func::FuncOp function) {
          return formKernels(rewriter, function);
        })))
      signalPassFailure();
  }
};

struct PlanPass final : PlanningPass<pcf::impl::PlanPassBase<PlanPass>> {
  using PlanningPass::PlanningPass;
  void runOnOperation() override {
    runPlanning(
        [](func::FuncOp function, Planner plan) { return plan(function); });
  }
};

struct TilePass final : pcf::impl::TilePassBase<TilePass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    if (failed(forEachFunction(getOperation(), [&](func::FuncOp function) {
          return tileRoots(rewriter, function);
        })))
      signalPassFailure();
  }
};

struct DistributeAndPromotePass final
    : PlanningPass<
          pcf::impl::DistributeAndPromotePassBase<DistributeAndPromotePass>> {
  using PlanningPass::PlanningPass;

  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    runPlanning([&](func::FuncOp function, Planner plan) {
      // After the earlier stages these steps change nothing, but they still
      // check plans that were written by hand.
      if (!isFormed && failed(formKernels(rewriter, function)))
        return failure();
      do {
        if (failed(plan(function)) || failed(tileRoots(rewriter, function)))
          return failure();
      } while (hasPlansToComplete(function));
      if (failed(distributeAndPromote(rewriter, function.front())))
        return failure();
      tidy(rewriter, function);
      return success();
    });
  }
};

struct TidyPass final : pcf::impl::TidyPassBase<TidyPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    for (func::FuncOp function : getCompiledFunctions(getOperation()))
      tidy(rewriter, function);
  }
};

struct SchedulePass final : pcf::impl::SchedulePassBase<SchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    const Target *found = findTarget(
        target, "", [&] { return emitError(getOperation().getLoc()); });
    if (!found)
      return signalPassFailure();
    for (func::FuncOp function : getCompiledFunctions(getOperation()))
      function.walk(
          [&](scf::ForOp loop) { (void)scheduleLoop(rewriter, loop, *found); });
  }
};
} // namespace
