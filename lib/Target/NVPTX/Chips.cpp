#include "Target/NVPTX/NVPTX.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::nvptx;

constexpr LibraryFunction kLibrary[] = {
    {"divf", 9, 18},  {"remf", 69, 68},   {"exp", 12, 35},
    {"exp2", 4, 35},  {"expm1", 27, 42},  {"log", 26, 55},
    {"log2", 26, 55}, {"log10", 26, 55},  {"log1p", 24, 77},
    {"sqrt", 8, 18},  {"rsqrt", 4, 14},   {"tanh", 13, 49},
    {"erf", 22, 55},  {"sin", 82, 189},   {"cos", 82, 189},
    {"tan", 82, 189}, {"powf", 105, 209}, {"fpowi", 105, 209},
    {"", 18, 35}};

namespace {
class Hopper final : public Target {
public:
  const Chip &getChip() const override { return chip; }
  StringRef getFileSuffix() const override { return ".ptx"; }

  Resources getResources() const override {
    return {.lanes = kLanes,
            .maxWaves = 16,
            .simds = 4,
            .wavesPerSimd = 16,
            .waveRegisters = 255,
            .maxRegisters = 255,
            .simdRegisters = 512,
            .sharedBytes = 227 << 10,
            .staticSharedBytes = kStaticSharedBytes,
            .sharedGranule = 1024,
            .registerGranule = 8,
            .asyncCopies = AsyncCopies{.maxBuffers = 8},
            .tileCopies = TileCopies{.maxRank = 5,
                                     .maxSide = 256,
                                     .latency = 1100,
                                     .loadBytesPerCycle = 70,
                                     .matrixShare = 0.84,
                                     .busyBytesPerCycle = 190},
            .reads = {.canTranspose = true, .hasLdmatrix = true},
            .schedules = {pcf_gpu::Schedule::Ring, pcf_gpu::Schedule::Roles},
            .allocatesRegisters = false,
            .hasDependentLaunch = true};
  }
  /// Fitted to timings of f16 plans, so each also stands for what the model
  /// leaves out.
  CostParams getCostParams() const override {
    return {.loadBytesPerCycle = 146,
            .sharedBytesPerCycle = 143,
            .l1CyclesPerByte = 0.22,
            .waveIssue = 2.9,
            .unitIssue = 0.25,
            .widening = 1.05,
            .matrixShare = 0.67,
            .burstBytes = 2.4,
            .stagedLoss = 0.4,
            .latency = 300,
            .barrier = 250,
            .launch = 1250,
            .dispatch = 500};
  }

  SmallVector<pcf_gpu::InstructionAttrInterface>
  getInstructions(MLIRContext *context) const override {
    return nvptx::getInstructions(context);
  }
  int64_t getCycles(pcf_gpu::InstructionAttrInterface) const override {
    return 4;
  }
  int64_t getVectorFlopsPerCycle(Type type) const override {
    constexpr int64_t kPlain = 256;
    if (type.isF16() || type.isBF16() || type.isInteger(8))
      return 2 * kPlain;
    return type.isF32() ? kPlain : kPlain / 2;
  }
  bool hasPackedArithmetic(Type type) const override {
    return type.isFloat(16);
  }
  /// Its narrowing saturates.
  bool hasConversion(Type from, Type) const override {
    return isa<Float8E4M3FNType, Float8E5M2Type>(from);
  }
  double getLog2ErrorNearOne() const override { return 0x1p-22; }
  bool estimatesTanh() const override { return true; }
  std::optional<int64_t> countInstructions(Operation *op) const override {
    return countLibraryCall(op, kLibrary);
  }

  const BankModel &getBankModel(int64_t bytes, bool) const override {
    return banks[bytes / 8];
  }
  LogicalResult convert(gpu::GPUModuleOp module) const override {
    return convertModule(module, chip.target);
  }
  Value buildTileMap(OpBuilder &builder, pcf_gpu::TileMapOp op,
                     Value address) const override {
    return encodeTileMap(builder, op, address);
  }
  FailureOr<Code>
  serialize(gpu::GPUModuleOp module, CodeFormat format,
            const llvm::StringMap<std::string> &) const override {
    return serializeModule(module, format);
  }

private:
  /// The SXM card, at the clock that NVIDIA's matrix peaks are for.
  Chip chip{"h100", "sm_90", 132, 1, 1.83e9, 3.35e12};
  /// For up to 4, for 8 and for 16 bytes.
  std::array<BankModel, 3> banks{BankModel::inRuns(32, kLanes, 32),
                                 BankModel::inRuns(32, kLanes, 16),
                                 BankModel::inRuns(32, kLanes, 8)};
};
} // namespace

ArrayRef<const Target *> nvptx::getTargets() {
  static const Hopper h100;
  static const Target *const all[] = {&h100};
  return all;
}
