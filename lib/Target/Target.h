// All that the rest of the compiler knows of a vendor.

#ifndef PCF_TARGET_TARGET_H
#define PCF_TARGET_TARGET_H

#include "Layout/Banks.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::pcf {

/// The workgroups along one axis of a grid, which holds fewer than 2^32
/// threads. Longer grids fold.
constexpr int64_t kMaxGridWidth = 1 << 21;

/// A product that runs a target's code.
struct Chip {
  StringRef name, target;
  int64_t computeUnits;
  /// Groups of compute units with a cache of their own. Workgroups go to them
  /// in turn.
  int64_t dies;
  double clockHz, bytesPerSecond;
};

/// Copies of 16 bytes a lane, from global to shared memory, that bypass the
/// registers.
struct AsyncCopies {
  /// Of one tile, that can be filling at once.
  int64_t maxBuffers;
  /// From the first byte of a tile in global memory to its last.
  int64_t maxSpanBytes = INT64_MAX;
};

/// Copies of a whole box between global and shared memory, by one instruction.
struct TileCopies {
  int64_t maxRank, maxSide;
  /// For the planner's model of a ring of them: the cycles to a copy's first
  /// byte, and the rate of the rest.
  double latency, loadBytesPerCycle;
  /// The share of the peak that is reached, and the rate at which copies take
  /// as long again.
  double matrixShare, busyBytesPerCycle;
};

/// What the code of one target may assume and use.
struct Resources {
  int64_t lanes, maxWaves;
  /// The SIMDs of a compute unit; each runs whole waves.
  int64_t simds, wavesPerSimd;
  /// The 32-bit registers of one lane: what a wave can name for any use, what
  /// it can have in all, and what the waves on a SIMD have between them.
  int64_t waveRegisters, maxRegisters, simdRegisters;
  /// Shared memory, and how much of it a kernel gets unless its launch asks.
  int64_t sharedBytes, staticSharedBytes;
  /// The steps in which shared memory and registers are handed out.
  int64_t sharedGranule, registerGranule;
  std::optional<AsyncCopies> asyncCopies;
  std::optional<TileCopies> tileCopies;
  SharedReads reads;
  /// The orders of a K loop that suit it, beside `plain` and `lockstep`.
  SmallVector<pcf_gpu::Schedule, 2> schedules;
  /// Whether a binary has its registers allocated, or leaves that to a driver.
  bool allocatesRegisters;
  /// Whether a kernel may start, and wait, while the one before it still runs.
  bool hasDependentLaunch = false;
  /// Whether its fast accesses reach only 32 bits from an address that the wave
  /// shares.
  bool hasShortOffsets = false;

  bool offers(pcf_gpu::Schedule schedule) const {
    return llvm::is_contained(schedules, schedule);
  }
  /// Of a plan: one step is multiplied while the others are fetched.
  int64_t getMaxStages() const {
    return 1 + (asyncCopies ? asyncCopies->maxBuffers : 1);
  }

  /// What a lane of each of `consumers` waves has, if `producers` waves keep
  /// only `kept` and no other workgroup is there.
  int64_t shareRegisters(int64_t consumers, int64_t producers,
                         int64_t kept) const {
    auto roundDown = [&](int64_t count) {
      return count / registerGranule * registerGranule;
    };
    int64_t waves = consumers + producers;
    int64_t even = roundDown(simdRegisters * simds / waves);
    return std::min(maxRegisters, roundDown((even * waves -
                                             std::min(kept, even) * producers) /
                                            consumers));
  }

  /// How many such workgroups a compute unit runs at once.
  int64_t getOccupancy(int64_t waves, int64_t registers, int64_t bytes) const {
    auto fit = [](int64_t room, int64_t size, int64_t granule) {
      return room / granule /
             llvm::divideCeilSigned(std::max<int64_t>(size, 1), granule);
    };
    int64_t slots =
        std::min(wavesPerSimd, fit(simdRegisters, registers, registerGranule));
    return std::max<int64_t>(
        std::min(slots * simds / waves, fit(sharedBytes, bytes, sharedGranule)),
        1);
  }
};

/// The constants of the planner's model, in cycles of a compute unit.
struct CostParams {
  /// What it can count on from the second-level cache, and from shared memory.
  double loadBytesPerCycle, sharedBytesPerCycle;
  /// The time that the first-level cache takes for each byte of a wave's lane.
  double l1CyclesPerByte;
  /// Between two instructions of one wave, and of all of its waves.
  double waveIssue, unitIssue;
  /// The instructions that it takes to widen a narrow factor of a `reduce`.
  double widening;
  /// The share of the peak that the matrix instructions reach.
  double matrixShare;
  /// Reading rows in pieces of this many bytes takes memory twice as long.
  double burstBytes;
  /// What a K loop loses of its speed without asynchronous copies.
  double stagedLoss;
  /// From asking memory for a line to having it.
  double latency;
  /// For waves to hand each other data through shared memory.
  double barrier;
  /// From the end of a kernel, or of a workgroup, to the start of the next.
  double launch, dispatch;
  /// What the parts of a split reduction cost, over the time that as many bytes
  /// take to stream.
  double partTraffic = 1;
  /// The share of memory's peak that a kernel reaches.
  double memoryShare = 1;
};

/// The instructions of a library's function in f32 and in f64, as counted in a
/// kernel's code.
struct LibraryFunction {
  StringRef op;
  int64_t single, wide;
};

/// The count for `op`. The last function stands for all others of the `math`
/// dialect that are no single instruction.
std::optional<int64_t> countLibraryCall(Operation *op,
                                        ArrayRef<LibraryFunction> library);

/// What one compiled kernel takes.
struct KernelUsage {
  int64_t registers = 0, sharedBytes = 0, spills = 0;
};

enum class CodeFormat : uint8_t { LLVM, Assembly, Binary };

struct Code {
  std::string bytes;
  /// By kernel name. Only a binary is sure to have it, and its registers only
  /// if the target allocates them.
  llvm::StringMap<KernelUsage> usage;
  /// By kernel name, if the target compiles kernels apart and links them.
  llvm::StringMap<std::string> objects;
};

class Target {
public:
  virtual ~Target() = default;

  virtual const Chip &getChip() const = 0;
  virtual Resources getResources() const = 0;
  virtual CostParams getCostParams() const = 0;
  /// What the name of a binary usually ends with.
  virtual StringRef getFileSuffix() const = 0;

  /// Those that work on narrower types, and then the deeper ones, come first.
  virtual SmallVector<pcf_gpu::InstructionAttrInterface>
  getInstructions(MLIRContext *context) const = 0;
  /// How long one instruction keeps a SIMD busy.
  virtual int64_t
  getCycles(pcf_gpu::InstructionAttrInterface instruction) const = 0;
  /// Whether its matrix instructions take subnormals of this type for zeros.
  virtual bool flushesFactors(Type type) const { return false; }
  /// Of a compute unit, with packed or dot-product instructions if it has any.
  virtual int64_t getVectorFlopsPerCycle(Type type) const = 0;
  /// Whether one instruction adds or multiplies two of these floats.
  virtual bool hasPackedArithmetic(Type type) const = 0;
  /// How far the estimate of `log2` may be off near 1, besides its last places.
  virtual double getLog2ErrorNearOne() const = 0;
  /// Whether an instruction converts between f32 and a float of 8 bits or
  /// fewer, just as `arith` does.
  virtual bool hasConversion(Type from, Type to) const = 0;
  /// Builds a word whose byte `i` is byte `picks[i]` of two others. Null if the
  /// back end makes one instruction of a shuffle.
  virtual Value permuteBytes(OpBuilder &builder, Location loc, Value low,
                             Value high, ArrayRef<int64_t> picks) const {
    return {};
  }
  /// Whether one instruction rounds f32 to bf16.
  virtual bool roundsToBf16() const { return true; }
  virtual bool estimatesTanh() const { return false; }
  /// The instructions of a scalar float op that takes several.
  virtual std::optional<int64_t> countInstructions(Operation *op) const = 0;
  virtual const BankModel &getBankModel(int64_t bytes, bool isWrite) const = 0;

  /// Lowers kernels of flat accesses to the LLVM dialect and the vendor's.
  virtual LogicalResult convert(gpu::GPUModuleOp module) const = 0;
  /// Builds the host's code for `op`, whose buffer starts at the index
  /// `address`. Only for a target with `tileCopies`.
  virtual Value buildTileMap(OpBuilder &builder, pcf_gpu::TileMapOp op,
                             Value address) const {
    llvm_unreachable("the target has no copies of tiles");
  }
  /// The kernels that `objects` has need not be compiled again.
  virtual FailureOr<Code>
  serialize(gpu::GPUModuleOp module, CodeFormat format,
            const llvm::StringMap<std::string> &objects) const = 0;
};

/// Finds a target by its name. An empty `chip` stands for its usual one.
const Target *findTarget(StringRef name, StringRef chip,
                         function_ref<InFlightDiagnostic()> emitError);

/// Adds the dialects that targets build ops and attributes of.
void registerTargetDialects(DialectRegistry &registry);

} // namespace mlir::pcf

#endif // PCF_TARGET_TARGET_H
