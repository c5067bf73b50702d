#include "Analysis/Slide.h"

#include "Analysis/Contraction.h"

using namespace mlir;
using namespace mlir::pcf;

std::optional<Slide> Slide::match(linalg::LinalgOp op) {
  // The taps are unrolled, and all that they touch is held in registers.
  constexpr int64_t kMaxReach = 16, kMaxStride = 2;
  std::optional<unsigned> along = getInnermostLoop(op, op.getDpsInitOperand(0));
  SmallVector<unsigned> reductions;
  op.getReductionDims(reductions);
  if (!along || reductions.empty())
    return std::nullopt;
  unsigned tap = reductions.back();
  int64_t taps = op.getStaticLoopRanges()[tap];
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(input);
    if (!map.getNumResults())
      continue;
    AffineMap last = map.getMinorSubMap(1),
              others = map.dropResult(map.getNumResults() - 1);
    auto getFactor = [&](unsigned loop) {
      SmallVector<int64_t> unit(map.getNumDims());
      unit[loop] = 1;
      return last.compose(unit).front();
    };
    int64_t stride = getFactor(*along), dilation = getFactor(tap);
    AffineExpr expected = getAffineDimExpr(*along, op.getContext()) * stride +
                          getAffineDimExpr(tap, op.getContext()) * dilation;
    bool isShort = stride > 0 && stride <= kMaxStride && dilation > 0 &&
                   taps > 0 && taps <= kMaxReach / dilation;
    bool isAlongLast =
        !others.isFunctionOfDim(*along) && !others.isFunctionOfDim(tap) &&
        simplifyAffineExpr(last.getResult(0) - expected, map.getNumDims(), 0) ==
            0;
    if (isShort && isAlongLast)
      return Slide{input, *along, tap, stride, dilation, taps};
  }
  return std::nullopt;
}
