// The pcf_gpu dialect: kernels, matrix instructions, scheduling, plans and
// layouts.

#ifndef PCF_DIALECT_PCFGPU_PCFGPU_H
#define PCF_DIALECT_PCFGPU_PCFGPU_H

#include "pcf/Dialect/PCF/IR/PCF.h"
#include "pcf/Layout/Layout.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Support/ThreadLocalCache.h"

namespace mlir::pcf_gpu {

/// A matrix instruction: `acc[r][c] += lhs[r][k] * rhs[c][k]`, summed over k.
struct Instruction {
  /// One fragment of an operand.
  struct Operand {
    Type type;
    int64_t rows;
    /// (lane) -> (row, part): a lane holds one of the equal parts of a row.
    pcf::Layout layout;

    /// What a vector of it is made of: two elements of 4 bits are a byte.
    Type getHeldType() const;
  };
  /// One byte of an `i32`. Without a word it stands for 1.
  struct Scale {
    Value word;
    int64_t byte = 0;
  };

  Operand lhs, rhs;
  Type accType;
  /// The elements of a row, and the parts that it is cut into.
  int64_t depth, parts;
  /// (lane, element) -> (r, c), for one fragment of each operand.
  pcf::Layout result;
  /// A K step is best read in rounds of at most `maxRoundDepth`, with the parts
  /// of a row alternating in runs of at most `maxRun`. Any other order is right
  /// too.
  int64_t maxRun = INT64_MAX, maxRoundDepth = INT64_MAX;
  /// How many fragments of `rhs` it takes at once, one after the other. `acc`
  /// has as many.
  int64_t rhsFragments = 1;
  /// False if plain arithmetic stands in for an instruction.
  bool usesMatrixUnit = true;
  /// Set for `wgmma`, which is asynchronous and reads its operands from shared
  /// memory: the waves that run it together, each with its own fragments of
  /// `rhs`.
  int64_t groupWaves = 0;
  /// Its fragments of `lhs` are a multiple of the first, and at most the
  /// second.
  int64_t lhsGranule = 1, maxLhsFragments = 1;
  /// Set if it takes a power of two for each stretch of so many elements. The
  /// lane with part `p` of a row gives that of stretch `p`, and the parts must
  /// alternate in runs of 16 bytes.
  int64_t scaledDepth = 0;
  /// Set if its sums are less precise than their type. They must then be added
  /// to others, and start anew, after so many elements.
  int64_t maxSumDepth = 0;

  /// The rows of a result are its `rhs`, so that a lane ends with adjacent
  /// columns.
  const Operand &getSide(bool isRow) const { return isRow ? rhs : lhs; }
  bool readsShared() const { return groupWaves != 0; }
  int64_t getLanes() const { return result.domain.front(); }
  int64_t getOperandElements() const { return depth / parts; }
  int64_t getRun(int64_t step) const { return std::min(maxRun, step / parts); }
  int64_t getRoundDepth(int64_t step) const {
    return std::min(maxRoundDepth, step);
  }
  int64_t countFlops() const {
    return 2 * lhs.rows * rhs.rows * rhsFragments * depth;
  }
  int64_t getResultElements() const { return result.domain.back(); }
};

} // namespace mlir::pcf_gpu

#include "pcf/Dialect/PCFGPU/PCFGPUEnums.h.inc"
#include "pcf/Dialect/PCFGPU/PCFGPUInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "pcf/Dialect/PCFGPU/PCFGPUAttrs.h.inc"

#include "pcf/Dialect/PCFGPU/PCFGPUDialect.h.inc"

#define GET_OP_CLASSES
#include "pcf/Dialect/PCFGPU/PCFGPUOps.h.inc"

namespace mlir::pcf_gpu {

// The names of the attributes that the dialect's description lists.
constexpr llvm::StringLiteral kPartOfAttr =
    PCFGPUDialect::PartOfAttrHelper::getNameStr();
constexpr llvm::StringLiteral kJoinsAttr =
    PCFGPUDialect::JoinsAttrHelper::getNameStr();
constexpr llvm::StringLiteral kAttentionAttr =
    PCFGPUDialect::AttentionAttrHelper::getNameStr();
constexpr llvm::StringLiteral kInnerAttr =
    PCFGPUDialect::InnerAttrHelper::getNameStr();
constexpr llvm::StringLiteral kLongestLastAttr =
    PCFGPUDialect::LongestLastAttrHelper::getNameStr();
constexpr llvm::StringLiteral kRecomputedAttr =
    PCFGPUDialect::RecomputedAttrHelper::getNameStr();
constexpr llvm::StringLiteral kScaledAttr =
    PCFGPUDialect::ScaledAttrHelper::getNameStr();
constexpr llvm::StringLiteral kNibblesAttr =
    PCFGPUDialect::NibblesAttrHelper::getNameStr();
constexpr llvm::StringLiteral kPrecisionAttr =
    PCFGPUDialect::PrecisionAttrHelper::getNameStr();
constexpr llvm::StringLiteral kUnroundedAttr =
    PCFGPUDialect::UnroundedAttrHelper::getNameStr();
constexpr llvm::StringLiteral kPairedRowsAttr =
    PCFGPUDialect::PairedRowsAttrHelper::getNameStr();
constexpr llvm::StringLiteral kLastingAttr =
    PCFGPUDialect::LastingAttrHelper::getNameStr();
constexpr llvm::StringLiteral kZeroedAttr =
    PCFGPUDialect::ZeroedAttrHelper::getNameStr();
constexpr llvm::StringLiteral kRolesAttr =
    PCFGPUDialect::RolesAttrHelper::getNameStr();
constexpr llvm::StringLiteral kBandAttr =
    PCFGPUDialect::BandAttrHelper::getNameStr();
constexpr llvm::StringLiteral kStagesAttr =
    PCFGPUDialect::StagesAttrHelper::getNameStr();
constexpr llvm::StringLiteral kScheduleAttr =
    PCFGPUDialect::ScheduleAttrHelper::getNameStr();

/// The longest line of a tile in shared memory, and what such a tile is aligned
/// to.
constexpr int64_t kLineBytes = 128, kTileAlignment = 8 * kLineBytes;

/// A run of `pcf_gpu.share` that follows whole iterations has at least this
/// share of one's steps, since one workgroup must read all of its parts.
constexpr int64_t kMaxLeftOverParts = 8;

/// The swizzle of lines of 32, 64 or 128 bytes, as copies of tiles have it.
SmallVector<int64_t> getLineSwizzle(int64_t lineBytes, int64_t elementBytes);

/// The value of such an attribute of `op` that is an integer.
std::optional<int64_t> getNumber(Operation *op, StringRef name);
void setNumber(Operation *op, StringRef name, int64_t number);

/// Replaces `kernel` with its body.
void inlineKernel(RewriterBase &rewriter, KernelOp kernel);

/// Lets upstream's one-shot bufferization handle kernels.
void registerBufferizationModels(DialectRegistry &registry);

/// The `pcf_gpu.plan` of `op`, or null.
PlanAttr getPlan(Operation *op);
void setPlan(Operation *op, PlanAttr plan);

/// Whether `op`, which may be null, has `pcf_gpu.inner`.
inline bool isInner(Operation *op) { return op && op->hasAttr(kInnerAttr); }

/// The `pcf_gpu.layout` of `op`, or null.
LayoutAttr getLayout(Operation *op);
void setLayout(Operation *op, LayoutAttr layout);

} // namespace mlir::pcf_gpu

#endif // PCF_DIALECT_PCFGPU_PCFGPU_H
