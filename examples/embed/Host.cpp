// A small compiler that tiles a program in its own way, hands it to pcf-mlir,
// and checks the kernels on the emulator.

#include "pcf/Compiler.h"
#include "pcf/Emulator.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

/// Cuts a function's result into tiles for workgroups, and fuses all that they
/// need into them.
static LogicalResult tileResult(func::FuncOp function) {
  Value result = function.front().getTerminator()->getOperand(0);
  auto last = result.getDefiningOp<TilingInterface>();
  if (!last)
    return function.emitError("the result cannot be tiled");
  IRRewriter rewriter(last);
  scf::SCFTileAndFuseOptions options;
  options.tilingOptions.setLoopType(scf::SCFTilingOptions::LoopType::ForallOp)
      .setTileSizes(getAsIndexOpFoldResult(function.getContext(), {48, 64}));
  auto tiled =
      scf::tileConsumerAndFuseProducersUsingSCF(rewriter, last, options);
  if (failed(tiled))
    return function.emitError("tiling failed");
  rewriter.replaceAllUsesWith(result, tiled->replacements.lookup(result));
  return success();
}

static LogicalResult run(ModuleOp program) {
  OwningOpRef<ModuleOp> tiled = program.clone();
  for (auto function : tiled->getOps<func::FuncOp>())
    if (failed(tileResult(function)))
      return failure();
  pcf::CompileOptions options;
  options.target = "gfx950";
  options.report = pcf::ReportFormat::Text;

  // One call gives all that a runtime needs.
  FailureOr<pcf::Compilation> compiled = pcf::compile(*tiled, options);
  if (failed(compiled))
    return failure();
  llvm::outs() << compiled->report << "The binary has " << compiled->code.size()
               << " bytes.\n";

  // Or the stages run among the host's own passes.
  PassManager passes(program.getContext());
  pcf::buildPipeline(passes, options, pcf::Stage::Form, pcf::Stage::Lower);
  if (failed(passes.run(*tiled)) ||
      failed(pcf::checkOnEmulator(*tiled, program)))
    return failure();
  llvm::outs() << "The kernels match the reference.\n";
  return success();
}

int main(int argc, char **argv) {
  if (argc != 2) {
    llvm::errs() << "usage: host FILE\n";
    return 1;
  }
  DialectRegistry registry;
  pcf::registerDialects(registry);
  MLIRContext context(registry);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  OwningOpRef<ModuleOp> program =
      parseSourceFile<ModuleOp>(argv[1], sources, &context);
  return !program || failed(run(*program));
}
