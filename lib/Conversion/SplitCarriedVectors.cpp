// LLVM keeps what a loop carries in one run of registers, and copies the parts
// in and out. So loops carry the very vectors that instructions make and take.

#include "Conversion/Conversion.h"
#include "Conversion/Elements.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

/// The elements of a vector that one carried vector holds, in its order.
using Piece = SmallVector<int64_t>;

/// The vectors that `yielded` is put together from, or else its rows.
static SmallVector<Piece> findPieces(Value yielded) {
  auto type = cast<VectorType>(yielded.getType());
  // An asynchronous instruction's registers must not even be copied.
  if (isa_and_present<pcf_gpu::MmaSharedOp, pcf_gpu::MmaWaitOp>(
          yielded.getDefiningOp()))
    return llvm::map_to_vector(llvm::seq(type.getNumElements()),
                               [](int64_t index) { return Piece{index}; });
  llvm::MapVector<Value, Piece> sources;
  bool isPermutation = true;
  for (auto [index, element] : llvm::enumerate(traceElements(yielded))) {
    auto source = cast<VectorType>(element.vector.getType());
    Piece &piece = sources[element.vector];
    piece.resize(source.getNumElements(), -1);
    isPermutation &= source.getRank() == 1 && piece[element.index] < 0;
    piece[element.index] = static_cast<int64_t>(index);
  }
  auto pieces = llvm::to_vector(llvm::make_second_range(sources));
  if (isPermutation && llvm::none_of(pieces, [](const Piece &piece) {
        return llvm::is_contained(piece, -1);
      }))
    return pieces;
  int64_t length = type.getShape().back();
  return llvm::map_to_vector(
      llvm::seq(type.getNumElements() / length), [&](int64_t row) {
        return llvm::to_vector(llvm::seq(row * length, (row + 1) * length));
      });
}

namespace {
/// How each of a loop's values is carried: in pieces, or as it is if none.
class Carrier {
public:
  explicit Carrier(scf::ForOp loop) : types(loop.getResultTypes()) {
    for (Value yielded : loop.getYieldedValues()) {
      auto type = dyn_cast<VectorType>(yielded.getType());
      pieces.push_back(type && type.getRank() > 1 ? findPieces(yielded)
                                                  : SmallVector<Piece>());
    }
  }

  bool splitsAny() const {
    return !llvm::all_of(pieces, std::mem_fn(&SmallVector<Piece>::empty));
  }
  SmallVector<Value> split(OpBuilder &builder, ValueRange values) const;
  SmallVector<Value> join(OpBuilder &builder, ValueRange carried) const;

private:
  SmallVector<Type> types;
  SmallVector<SmallVector<Piece>, 4> pieces;
};
} // namespace

SmallVector<Value> Carrier::split(OpBuilder &builder, ValueRange values) const {
  SmallVector<Value> carried;
  for (auto [value, parts] : llvm::zip_equal(values, pieces)) {
    if (parts.empty()) {
      carried.push_back(value);
      continue;
    }
    SmallVector<Element> elements = traceElements(value);
    for (const Piece &piece : parts)
      carried.push_back(
          buildVector(builder, value.getLoc(),
                      llvm::map_to_vector(piece, [&](int64_t index) {
                        return elements[index];
                      })));
  }
  return carried;
}

SmallVector<Value> Carrier::join(OpBuilder &builder, ValueRange carried) const {
  SmallVector<Value> values;
  auto next = carried.begin();
  for (auto [type, parts] : llvm::zip_equal(types, pieces)) {
    if (parts.empty()) {
      values.push_back(*next++);
      continue;
    }
    SmallVector<Element> elements(cast<VectorType>(type).getNumElements());
    for (const Piece &piece : parts) {
      for (auto [position, index] : llvm::enumerate(piece))
        elements[index] = {*next, static_cast<int64_t>(position)};
      ++next;
    }
    values.push_back(buildVector(builder, elements.front().vector.getLoc(),
                                 cast<VectorType>(type), elements));
  }
  return values;
}

void pcf::splitCarriedVectors(RewriterBase &rewriter, gpu::GPUFuncOp kernel) {
  kernel.walk([&](scf::ForOp loop) {
    Carrier carrier(loop);
    if (!carrier.splitsAny())
      return;
    rewriter.setInsertionPoint(loop);
    auto split = scf::ForOp::create(
        rewriter, loop.getLoc(), loop.getLowerBound(), loop.getUpperBound(),
        loop.getStep(), carrier.split(rewriter, loop.getInitArgs()), nullptr,
        loop.getUnsignedCmp());
    rewriter.setInsertionPointToStart(split.getBody());
    SmallVector<Value> arguments =
        carrier.join(rewriter, split.getRegionIterArgs());
    arguments.insert(arguments.begin(), split.getInductionVar());
    rewriter.mergeBlocks(loop.getBody(), split.getBody(), arguments);
    Operation *yield = split.getBody()->getTerminator();
    rewriter.setInsertionPoint(yield);
    yield->setOperands(carrier.split(rewriter, yield->getOperands()));
    rewriter.setInsertionPointAfter(split);
    rewriter.replaceOp(loop, carrier.join(rewriter, split.getResults()));
  });
}
