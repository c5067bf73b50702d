#include "Target/AMDGPU/AMDGPU.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::amd;

/// A buffer instruction has 31 bits for the lanes' offsets and a step's.
constexpr AsyncCopies kBufferCopies{.maxBuffers = 2, .maxSpanBytes = 1 << 30};

constexpr LibraryFunction kLibrary[] = {
    {"divf", 11, 11},  {"remf", 42, 56},   {"exp", 13, 23},
    {"exp2", 11, 23},  {"expm1", 24, 33},  {"log", 12, 84},
    {"log2", 11, 75},  {"log10", 12, 84},  {"log1p", 112, 120},
    {"sqrt", 16, 19},  {"rsqrt", 6, 9},    {"tanh", 33, 146},
    {"erf", 40, 105},  {"sin", 116, 130},  {"cos", 116, 130},
    {"tan", 118, 152}, {"powf", 170, 205}, {"fpowi", 170, 205},
    {"", 25, 45}};

static BankModel inRuns(int64_t banks, int64_t length) {
  return BankModel::inRuns(banks, kLanes, length);
}

/// Phases made of quads of lanes, given for the first half of the wave.
static BankModel inQuads(int64_t banks, ArrayRef<SmallVector<int64_t>> phases) {
  BankModel model{banks};
  for (int64_t half : {int64_t{0}, kLanes / 2})
    for (ArrayRef<int64_t> quads : phases) {
      SmallVector<int64_t> &lanes = model.phases.emplace_back();
      for (int64_t quad : quads)
        llvm::append_range(lanes,
                           llvm::seq(half + 4 * quad, half + 4 * quad + 4));
    }
  return model;
}

namespace {
class AmdTarget final : public Target {
public:
  AmdTarget(Generation generation, Chip chip)
      : generation(generation), chip(chip),
        writes{inRuns(32, 32), inRuns(32, 16), inRuns(32, 8)} {
    if (generation == Generation::Gfx950)
      reads = {inRuns(64, 64), inRuns(64, 32),
               inQuads(64, {{0, 3, 5, 6}, {1, 2, 4, 7}})};
    else
      reads = {inRuns(32, 32), inRuns(32, 16),
               inQuads(32, {{0, 5}, {1, 4}, {2, 7}, {3, 6}})};
  }

  const Chip &getChip() const override { return chip; }
  StringRef getFileSuffix() const override { return ".hsaco"; }

  Resources getResources() const override {
    bool isGfx950 = generation == Generation::Gfx950;
    int64_t sharedBytes = (isGfx950 ? 160 : 64) << 10;
    return {.lanes = kLanes,
            .maxWaves = 16,
            .simds = 4,
            .wavesPerSimd = 8,
            .waveRegisters = 256,
            .maxRegisters = 512,
            .simdRegisters = 512,
            .sharedBytes = sharedBytes,
            .staticSharedBytes = sharedBytes,
            .sharedGranule = isGfx950 ? 1280 : 512,
            .registerGranule = 8,
            .asyncCopies =
                isGfx950 ? std::optional(kBufferCopies) : std::nullopt,
            .reads = {.canTranspose = isGfx950},
            .schedules = {pcf_gpu::Schedule::PingPong},
            .allocatesRegisters = true,
            .hasShortOffsets = true};
  }
  /// The rate of loads, the matrix and memory shares, the launch
  /// and the parts' traffic are fitted to the bf16 GEMMs that ROCm's AITER has
  /// tuned and timed on gfx950. The rest are published figures and guesses.
  CostParams getCostParams() const override {
    constexpr double kLaunchSeconds = 1.45e-6;
    return {.loadBytesPerCycle = 47,
            .sharedBytesPerCycle = 128,
            .l1CyclesPerByte = 1,
            .waveIssue = 4,
            .unitIssue = 1,
            .widening = 0,
            .matrixShare = 1,
            .burstBytes = 0,
            .stagedLoss = 0.15,
            .latency = 700,
            .barrier = 200,
            .launch = kLaunchSeconds * chip.clockHz,
            .dispatch = 500,
            .partTraffic = 3.6,
            .memoryShare = 0.8};
  }

  SmallVector<pcf_gpu::InstructionAttrInterface>
  getInstructions(MLIRContext *context) const override {
    return amd::getInstructions(context, generation);
  }
  int64_t
  getCycles(pcf_gpu::InstructionAttrInterface instruction) const override {
    return amd::getCycles(instruction, generation);
  }
  bool flushesFactors(Type type) const override {
    return generation == Generation::Gfx90a && type.isFloat(16);
  }
  int64_t getVectorFlopsPerCycle(Type type) const override {
    constexpr int64_t kPlain = 2 * kLanes;
    if (type.isInteger(8))
      return 4 * kPlain;
    return type.isF64() || type.isInteger(32) || type.isInteger(64)
               ? kPlain
               : 2 * kPlain;
  }
  bool hasPackedArithmetic(Type type) const override {
    return type.isF16() || type.isF32();
  }
  bool hasConversion(Type from, Type to) const override {
    Type small = from.isF32() ? to : from;
    // What a NaN becomes in fp4 is not documented.
    if (generation == Generation::Gfx950)
      return isa<Float8E4M3FNType, Float8E5M2Type>(small) ||
             isa<Float4E2M1FNType>(from);
    return generation == Generation::Gfx942 &&
           isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(small);
  }
  Value permuteBytes(OpBuilder &builder, Location loc, Value low, Value high,
                     ArrayRef<int64_t> picks) const override {
    int64_t selector = 0;
    for (auto [index, pick] : llvm::enumerate(picks))
      selector |= pick << 8 * index;
    return LLVM::CallIntrinsicOp::create(
               builder, loc, low.getType(),
               builder.getStringAttr("llvm.amdgcn.perm"),
               ValueRange{
                   high, low,
                   arith::ConstantIntOp::create(builder, loc, selector, 32)})
        .getResult(0);
  }
  double getLog2ErrorNearOne() const override { return 0; }
  bool roundsToBf16() const override {
    return generation == Generation::Gfx950;
  }
  std::optional<int64_t> countInstructions(Operation *op) const override {
    // Earlier chips round to bf16 with integer ops.
    constexpr int64_t kRoundingToBf16 = 5;
    if (isa<arith::TruncFOp>(op) &&
        getElementTypeOrSelf(op->getResult(0)).isBF16() && !roundsToBf16())
      return kRoundingToBf16;
    return countLibraryCall(op, kLibrary);
  }

  const BankModel &getBankModel(int64_t bytes, bool isWrite) const override {
    return (isWrite ? writes : reads)[bytes / 8];
  }
  LogicalResult convert(gpu::GPUModuleOp module) const override {
    return convertModule(module, chip.target, generation);
  }
  FailureOr<Code>
  serialize(gpu::GPUModuleOp module, CodeFormat format,
            const llvm::StringMap<std::string> &objects) const override {
    return serializeModule(module, format, objects);
  }

private:
  Generation generation;
  Chip chip;
  /// For up to 4, for 8 and for 16 bytes.
  std::array<BankModel, 3> reads, writes;
};
} // namespace

ArrayRef<const Target *> amd::getTargets() {
  // An MI250X is two devices; the figures are those of one.
  static const AmdTarget mi250x(Generation::Gfx90a,
                                {"mi250x", "gfx90a", 110, 1, 1.7e9, 1.6e12});
  static const AmdTarget mi300x(Generation::Gfx942,
                                {"mi300x", "gfx942", 304, 8, 2.1e9, 5.3e12});
  static const AmdTarget mi325x(Generation::Gfx942,
                                {"mi325x", "gfx942", 304, 8, 2.1e9, 6.0e12});
  static const AmdTarget mi355x(Generation::Gfx950,
                                {"mi355x", "gfx950", 256, 8, 2.4e9, 8.0e12});
  static const Target *const all[] = {&mi250x, &mi300x, &mi325x, &mi355x};
  return all;
}
