#include "Compiler/Report.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;

FailureOr<std::vector<TuningCandidate>>
pcf::compileCandidates(ModuleOp input, const CompileOptions &options,
                       unsigned count) {
  CompileOptions keepingPlans = options;
  keepingPlans.emit = Emit::Binary;
  keepingPlans.report = ReportFormat::Json;
  std::vector<TuningCandidate> candidates;
  // The planner's own choice is usually among the alternatives too.
  for (unsigned alternative = 0;
       alternative <= count && candidates.size() < count; ++alternative) {
    std::optional<WarningMute> mute;
    if (alternative)
      mute.emplace(input.getContext());
    FailureOr<Compiled> compiled =
        runPipeline(input, keepingPlans, alternative);
    if (failed(compiled))
      return failure();
    llvm::json::Array configs;
    for (const KernelConfig &config :
         collectConfigs(*compiled->planned, options))
      configs.push_back(config.toJson());
    std::string config =
        llvm::formatv("{0:2}\n", llvm::json::Value(std::move(configs)));
    if (std::ranges::count(candidates, config, &TuningCandidate::config))
      continue;
    FailureOr<Report> report = Report::build(*compiled, keepingPlans);
    if (failed(report))
      return failure();
    candidates.push_back(
        {std::move(compiled->code.bytes), compiled->manifest.toJson(), config});
    llvm::raw_string_ostream stream(candidates.back().report);
    printJson(*report, stream);
  }
  return candidates;
}
