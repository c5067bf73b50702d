#ifndef PCF_CODEGEN_DISTRIBUTE_LANEBUILDER_H
#define PCF_CODEGEN_DISTRIBUTE_LANEBUILDER_H

#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

namespace mlir::pcf {

/// An allocation of shared memory that a kernel asks for.
struct Allocation {
  RefType type;
  SmallVector<NamedAttribute> attributes;
};

/// What all strategies share in building the code of one lane: the levels
/// around it, the part of the root that it works on, and writes of results.
class LaneBuilder {
public:
  /// An index for each loop of the root.
  using Point = SmallVector<AffineExpr>;

  /// Builds the subgroup and lane levels before `root`, with the `tiles` as
  /// allocations, and loops over the parts of a root larger than its tile.
  LaneBuilder(RewriterBase &rewriter, linalg::LinalgOp root,
              ArrayRef<Allocation> tiles = {});

  /// For an inner op of the root of `outer`, with its own plan, in the same
  /// lane.
  LaneBuilder(LaneBuilder &outer, linalg::LinalgOp op, pcf_gpu::PlanAttr plan);

  /// Replaces the root.
  void finish();

  /// Has layouts count waves within a role of so many.
  void takeRole(int64_t waves) {
    wave = math.getExpr(subgroups.getIds().front()) % waves;
  }
  AffineExpr getWave() const { return wave; }
  AffineExpr getLane() const { return lane; }

  /// The first point of the current part. Reductions are at zero.
  const Point &getOrigin() const { return origin; }
  /// Moves `point` to element `index` of the tile's `loops`, which are counted
  /// through in row-major order. The outermost takes what is past the end.
  void advance(Point &point, ArrayRef<unsigned> loops, AffineExpr index) const;
  /// Records that indices up to `extent` are taken over the tile's `loops`.
  void setExtent(ArrayRef<unsigned> loops, int64_t extent);
  /// Whether each index that is taken along `loop` is inside the root.
  bool isInside(unsigned loop) const { return inside[loop]; }
  void setInside(unsigned loop, bool isInside) { inside[loop] = isInside; }
  /// Whether the lane's code runs again for a further part.
  bool hasParts() const {
    return !llvm::all_of(origin, [](AffineExpr first) { return first == 0; });
  }

  /// A layout's coordinates for this lane, at constant further indices.
  SmallVector<AffineExpr> locate(const Layout &layout,
                                 ArrayRef<int64_t> indices);
  /// How many of `length` elements from `index` on are below `end`.
  OpFoldResult buildClamped(AffineExpr index, int64_t length, AffineExpr end);
  /// The slice of `operand` that has `shape`, by loop, and starts at `point`.
  Slice getSlice(OpOperand *operand, const Point &point,
                 ArrayRef<int64_t> shape);
  /// Reads a box of `shape`, by loop, as a vector whose last dimensions are
  /// `lastLoops`. What lies outside the tensor is zero.
  Value read(OpOperand *operand, const Point &point, ArrayRef<int64_t> shape,
             ArrayRef<unsigned> lastLoops, bool mayOverrun = false);
  /// Likewise from a tensor that is indexed as that operand is.
  Value read(Value source, OpOperand *operand, const Point &point,
             ArrayRef<int64_t> shape, ArrayRef<unsigned> lastLoops,
             bool mayOverrun);
  /// Writes a vector that has `shape`, by loop, in the order of the result.
  void write(unsigned result, Value vector, const Point &point,
             ArrayRef<int64_t> shape);

  /// The location of the root, under a name that IR can be printed with.
  Location named(const Twine &name) const;

  RewriterBase &rewriter;
  linalg::LinalgOp root;
  Location loc;
  pcf_gpu::PlanAttr plan;
  ArrayRef<int64_t> tile;
  std::shared_ptr<VectorEvaluator> evaluator;
  VectorEvaluator &math;
  /// The size of each loop.
  SmallVector<AffineExpr> sizes;
  /// Where the current part ends. Past that, another lane may be writing.
  SmallVector<AffineExpr> ends;
  /// The allocations, in the order that they were asked for.
  SmallVector<Value> sharedTiles;

private:
  void findSizes();
  void buildPartLoops();

  GenericOp subgroups;
  AffineExpr wave, lane;
  Point origin;
  SmallVector<bool> inside;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_DISTRIBUTE_LANEBUILDER_H
