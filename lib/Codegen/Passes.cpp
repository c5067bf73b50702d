#include "Codegen/Passes.h"

#include "Analysis/Functions.h"
#include "Analysis/Kernels.h"
#include "Codegen/Distribute/Distribute.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Plan/Plan.h"
#include "Codegen/Schedule/Schedule.h"
#include "Codegen/Tile/Tiling.h"
#include "Codegen/Variants/Variants.h"
#include "Dialect/PCF/Transforms/Tidy.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::pcf {
#define GEN_PASS_DEF_CHAINVARIANTSPASS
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

/// Plans may have been put on ops by hand, or by a release that had no kernel
/// op.
static LogicalResult formIfPlanned(RewriterBase &rewriter,
                                   func::FuncOp function,
                                   const Target &target) {
  bool hasLooseRoots = llvm::any_of(function.front(), [](Operation &op) {
    return pcf_gpu::getPlan(&op) || isa<scf::ForallOp>(op);
  });
  return hasLooseRoots ? formKernels(rewriter, function,
                                     {.target = target, .keepsRoots = true})
                       : success();
}

static LogicalResult tileRoots(RewriterBase &rewriter, func::FuncOp function) {
  for (auto kernel : llvm::to_vector(function.getOps<pcf_gpu::KernelOp>()))
    for (linalg::LinalgOp root : getRoots(kernel)) {
      bool isSplit = pcf_gpu::getPlan(root).getSplit() > 1;
      if (isSplit ? failed(splitReduction(rewriter, root))
                  : root->getParentOp() == kernel &&
                        failed(tileRoot(rewriter, root)))
        return failure();
    }
  KernelNamer(function).run();
  resolveSizes(rewriter, function);
  eraseDeadOps(rewriter, function);
  return success();
}

static FailureOr<FormOptions>
parseFormOptions(ModuleOp module, StringRef targetName, StringRef chip,
                 StringRef rounding, const std::string &config) {
  auto emitError = [&] { return mlir::emitError(module.getLoc()); };
  const Target *target = findTarget(targetName, chip, emitError);
  if (!target)
    return failure();
  if (!rounding.empty() && rounding != "as-written" && rounding != "relaxed")
    return emitError() << "unknown rounding '" << rounding
                       << "'; choose relaxed or as-written";
  FailureOr<PlanOptions> planning = PlanOptions::parse(
      {.config = config}, *target, module.getContext(), emitError);
  if (failed(planning))
    return failure();
  return FormOptions{*target, rounding == "as-written",
                     getForm(planning->configs) < kForm};
}

static bool hasPlansToComplete(func::FuncOp function) {
  return llvm::any_of(function.getOps<pcf_gpu::KernelOp>(), [](auto kernel) {
    return llvm::any_of(getRoots(kernel), [](linalg::LinalgOp root) {
      return !pcf_gpu::getPlan(root).getAccumulator();
    });
  });
}

/// Inner ones come first.
static SmallVector<scf::ForOp> collectLoops(func::FuncOp function) {
  SmallVector<scf::ForOp> loops;
  function.walk([&](scf::ForOp loop) { loops.push_back(loop); });
  return loops;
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
    FailureOr<PlanOptions> options = PlanOptions::parse(
        {this->tile, this->strategy, this->splitK, this->persistent,
         this->config, this->streamK, this->variants},
        *target, module.getContext(), emitError);
    if (failed(options))
      return this->signalPassFailure();
    options->fallbacks.assign(this->fallbacks.begin(), this->fallbacks.end());
    options->alternative = this->alternative;

    llvm::StringSet<> names{""};
    auto plan = [&](func::FuncOp function) {
      IRRewriter rewriter(module.getContext());
      if (failed(formIfPlanned(rewriter, function, *target)))
        return failure();
      auto planned = planKernels(function, *target, *options);
      if (succeeded(planned))
        names.insert_range(*planned);
      return LogicalResult(planned);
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
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registerTargetDialects(registry);
  }

  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    if (getCompiledFunctions(getOperation()).empty()) {
      emitError(getOperation().getLoc(),
                "the module has no function to compile; put a func.func with a "
                "body at its top level");
      return signalPassFailure();
    }
    FailureOr<FormOptions> options =
        parseFormOptions(getOperation(), target, chip, rounding, config);
    if (failed(options) || failed(inlineCalls(rewriter, getOperation())) ||
        failed(forEachFunction(getOperation(), [&](func::FuncOp function) {
          return formKernels(rewriter, function, *options);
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
    FailureOr<FormOptions> usual = parseFormOptions(
        getOperation(), FormKernelsPassOptions().target, "", "", "");
    if (failed(usual) ||
        failed(forEachFunction(getOperation(), [&](func::FuncOp function) {
          return failure(
              failed(formIfPlanned(rewriter, function, usual->target)) ||
              failed(tileRoots(rewriter, function)));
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
    FailureOr<FormOptions> options =
        parseFormOptions(getOperation(), target, chip, rounding, config);
    if (failed(options))
      return signalPassFailure();
    runPlanning([&](func::FuncOp function, Planner plan) {
      // After the earlier stages these steps change nothing, but they still
      // check plans that were written by hand.
      if (!isFormed && failed(formKernels(rewriter, function, *options)))
        return failure();
      do {
        if (failed(plan(function)) || failed(tileRoots(rewriter, function)))
          return failure();
      } while (hasPlansToComplete(function));
      for (auto kernel : function.getOps<pcf_gpu::KernelOp>())
        if (failed(distributeAndPromote(rewriter, kernel)))
          return failure();
      tidy(rewriter, function);
      return success();
    });
  }
};

struct ChainVariantsPass final
    : pcf::impl::ChainVariantsPassBase<ChainVariantsPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    if (failed(forEachFunction(getOperation(), [&](func::FuncOp function) {
          return chainVariants(rewriter, function);
        })))
      signalPassFailure();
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
      for (scf::ForOp loop : collectLoops(function)) {
        if (auto roles = dyn_cast_if_present<pcf_gpu::RolesAttr>(
                loop->removeDiscardableAttr(pcf_gpu::kRolesAttr)))
          scheduleEpilogue(rewriter, loop, roles, *found);
        else
          (void)scheduleLoop(rewriter, loop, *found);
      }
  }
};
} // namespace
