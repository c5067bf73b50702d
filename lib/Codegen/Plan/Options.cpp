#include "Codegen/Plan/Options.h"

using namespace mlir;
using namespace mlir::pcf;

constexpr int64_t kMaxVariants = 16;

static std::optional<int64_t> parseCount(StringRef text, int64_t limit) {
  int64_t count = 0;
  return llvm::to_integer(text, count, 10) && count >= 1 && count <= limit
             ? std::optional(count)
             : std::nullopt;
}

FailureOr<PlanOptions>
PlanOptions::parse(const PlanRequest &request, const Target &target,
                   MLIRContext *context,
                   function_ref<InFlightDiagnostic()> emitError) {
  PlanOptions options;
  if (!request.tile.empty()) {
    auto sizes =
        llvm::map_to_vector(llvm::split(request.tile, 'x'), [](StringRef part) {
          return parseCount(part, kMaxTileSize).value_or(0);
        });
    if (sizes.size() != 3 || llvm::is_contained(sizes, 0))
      return emitError() << "invalid tile '" << request.tile
                         << "'; write MxNxK, such as 128x128x32, "
                         << "with sizes from 1 to the limit of "
                         << kMaxTileSize;
    options.tile = {sizes[0], sizes[1], sizes[2]};
  }
  options.strategy = pcf_gpu::symbolizeStrategy(request.strategy);
  if (!request.strategy.empty() &&
      (!options.strategy || options.strategy > pcf_gpu::Strategy::Parallel))
    return emitError() << "unknown strategy '" << request.strategy
                       << "'; choose matrix, reduce or parallel";
  options.split = parseCount(request.splitK, kMaxTileSize);
  if (!request.splitK.empty() && !options.split)
    return emitError() << "invalid split-k '" << request.splitK
                       << "'; give a number of parts from 1 to "
                       << kMaxTileSize;
  for (auto [name, text, count] :
       {std::tuple("persistent", StringRef(request.persistent),
                   &options.workgroups),
        std::tuple("stream-k", StringRef(request.streamK), &options.streamK)}) {
    *count = parseCount(text, kMaxGridWidth);
    if (text == "chip" || text == "off")
      *count = text == "off" ? 0 : kWholeChip;
    if (!text.empty() && !*count)
      return emitError()
             << "invalid " << name << " '" << text
             << "'; give chip, off, or a number of workgroups from 1 to "
             << kMaxGridWidth;
  }
  if (!request.variants.empty())
    options.variants = parseCount(request.variants, kMaxVariants).value_or(0);
  if (!options.variants)
    return emitError() << "invalid variants '" << request.variants
                       << "'; give a number from 1 to " << kMaxVariants;
  if (request.config.empty())
    return options;
  auto configs = readConfigs(request.config, target, context, emitError);
  if (failed(configs))
    return failure();
  options.configs = std::move(*configs);
  return options;
}
