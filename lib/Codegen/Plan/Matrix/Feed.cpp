// Says how each input of a matrix kernel lies in shared memory. All factors
// must take K in the same order, unless the instruction has its own.

#include "Analysis/ElementTypes.h"
#include "Codegen/Plan/Matrix/MatrixShape.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Instruction;

int64_t Feed::getBytes() const { return getElementBytes(element); }

std::optional<int64_t> pcf::getStretch(const Contraction &contraction,
                                       const Instruction &instruction,
                                       ArrayRef<int64_t> tile) {
  return contraction.hasScales() && !instruction.scaledDepth
             ? std::optional(tile[contraction.depth.back()])
             : std::nullopt;
}

static int64_t getScaleRun(const Contraction &contraction,
                           const MatrixShape &shape, const Feed &feed) {
  int64_t run =
      getRunLimit(ArrayRef(contraction.depth).drop_back(), shape.tile,
                  std::gcd(feed.depth, getElementsPerAccess(feed.element)));
  // Those of an instruction are scattered as they are written, so all lanes
  // share them.
  int64_t share = feed.rows * feed.depth /
                  (shape.getWaves() * shape.instruction.describe().getLanes());
  return feed.element.isInteger() ? std::gcd(run, std::max<int64_t>(share, 1))
                                  : run;
}

/// The factors that stay narrow until they have been read.
static SmallVector<Factor> findDecoded(const Problem &problem,
                                       const Contraction &contraction,
                                       const MatrixShape &shape,
                                       const Instruction &instruction) {
  // Each wave decodes what it reads. That pays beside a factor that needs none
  // of it, or where few waves share what is large.
  constexpr int64_t kFewRows = 32;
  if (!shape.mayDecode || instruction.scaledDepth)
    return {};
  int64_t together =
      getStretch(contraction, instruction, shape.tile).value_or(shape.depth);
  SmallVector<Factor> factors = contraction.getFactors(), decoded;
  for (const Factor &factor : factors) {
    Type own = instruction.getSide(contraction.isRowInput(factor.input)).type;
    int64_t perWord =
        getElementsPerAccess(factor.type) * kWordBytes / kMaxAccessBytes;
    bool isStrided = isDepthStrided(problem.root, contraction, factor.input);
    if (factor.decodesTo(own) &&
        together % (perWord * instruction.parts) == 0 &&
        shape.tile[contraction.depth.back()] % perWord == 0 &&
        !(isStrided && isPacked(factor.type)))
      decoded.push_back(factor);
    else if (isStrided)
      return {};
  }
  if (decoded.size() == factors.size() &&
      std::min(shape.rows.getExtent(), shape.columns.getExtent()) > kFewRows)
    return {};
  return decoded;
}

/// A run of the narrowest is one access, if the others' fit the registers.
static int64_t chooseRun(const Contraction &contraction,
                         const MatrixShape &shape, ArrayRef<Factor> decoded) {
  constexpr int64_t kRoundBytes = 128;
  int64_t longest = 0;
  for (const Factor &factor : decoded)
    longest = std::max(longest, getElementsPerAccess(factor.type));
  int64_t run = longest;
  for (const Factor &factor : contraction.getFactors()) {
    const Side &side = shape.getSide(contraction.isRowInput(factor.input));
    while (real(side.blocks * side.fragments * run) *
                   getElementSize(factor.type) >
               kRoundBytes &&
           run > longest * kWordBytes / kMaxAccessBytes)
      run /= 2;
  }
  return run;
}

Feed Feed::of(const Problem &problem, const Contraction &contraction,
              const MatrixShape &shape, unsigned input) {
  Instruction instruction = shape.instruction.describe();
  Builder types(problem.root.getContext());
  // With fp4 on both sides each scale stays with its elements, so any order is
  // right.
  bool hasOwnOrder =
      instruction.scaledDepth &&
      !(isPacked(instruction.lhs.type) && isPacked(instruction.rhs.type));
  const Side &side = shape.getSide(contraction.isRowInput(input));
  int64_t extent = side.getExtent();
  if (llvm::is_contained(contraction.getScales(), input)) {
    Feed feed{instruction.scaledDepth ? Type(types.getI8Type())
                                      : types.getF32Type(),
              1, shape.depth / shape.tile[contraction.depth.back()], 1, 1};
    feed.rows = extent;
    if (instruction.scaledDepth && !hasOwnOrder)
      feed.run = feed.depth / instruction.parts;
    int64_t threads = shape.getWaves() * instruction.getLanes();
    feed.copied = getScaleRun(contraction, shape, feed);
    int64_t together = threads / std::gcd(threads, feed.depth / feed.copied);
    if (instruction.scaledDepth)
      together = std::lcm(together, side.fragments * side.length);
    feed.rows = llvm::divideCeilSigned(extent, together) * together;
    return feed;
  }

  const Instruction::Operand &operand =
      instruction.getSide(contraction.isRowInput(input));
  Feed feed{operand.getHeldType(), isPacked(operand.type) ? 2 : 1};
  int64_t round = instruction.getRoundDepth(shape.depth),
          run = instruction.getRun(shape.depth);
  SmallVector<Factor> decoded =
      findDecoded(problem, contraction, shape, instruction);
  std::optional<int64_t> stretch =
      getStretch(contraction, instruction, shape.tile);
  if (hasOwnOrder)
    run = getElementsPerAccess(operand.type);
  if (!decoded.empty()) {
    run = std::max(chooseRun(contraction, shape, decoded),
                   instruction.getOperandElements());
    round = run * instruction.parts;
  }
  if (stretch || !decoded.empty()) {
    round = std::gcd(round, stretch.value_or(shape.depth));
    run = std::min(run, round / instruction.parts);
  }
  for (const Factor &factor : decoded)
    if (factor.input == input) {
      feed.element = isPacked(factor.type) ? types.getI8Type() : factor.type;
      feed.packing = isPacked(factor.type) ? 2 : 1;
      feed.isDecoded = true;
    }
  feed.depth = shape.depth / feed.packing;
  feed.rows = extent;
  feed.rounds = shape.depth / round;
  feed.run = run / feed.packing;
  return feed;
}
