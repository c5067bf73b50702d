// Tiles, and the verbs that a strategy builds a kernel from.

#ifndef PCF_CODEGEN_DISTRIBUTE_TILE_H
#define PCF_CODEGEN_DISTRIBUTE_TILE_H

#include "Analysis/Contraction.h"
#include "Analysis/Reduction.h"
#include "Codegen/Distribute/LaneBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pcf {

/// A lane's share of a value that its workgroup holds in registers.
struct Tile {
  /// From (wave, lane, indices...) to the value's coordinates.
  Layout layout;
  /// In the row-major order of the indices. Each takes as many of the last
  /// ones as it has dimensions.
  SmallVector<Value> registers;
};

/// Adjacent points of the root's loops that one lane works on.
struct Box {
  LaneBuilder::Point start;
  SmallVector<int64_t> shape;

  /// Where each result of the box is in it, in the results' order.
  SmallVector<SmallVector<int64_t>> listOutputs(linalg::LinalgOp root) const;
};

/// One step of a factor, in shared memory.
struct SharedTile {
  Factor factor;
  /// Who writes and who reads each element, as in `#pcf_gpu.promotion`.
  Layout copy, fragments;
  /// Where each element lies.
  Layout shared;
  Value ref;
  /// The root's loops along its rows, and along its depth.
  ArrayRef<unsigned> rows, depth;
  /// For the values of the IR.
  std::string name;
  /// In a ring, the current step's place along the first dimension of `ref`.
  Value slot;
  /// In the place of `ref`, the fragments of each round in the lane's
  /// registers.
  SmallVector<Value> held;
  /// As in `#pcf_gpu.promotion`, and how many of the factor's elements each of
  /// its own holds.
  int64_t rounds = 1, run = 1, packing = 1;
  /// Set if its fragments are widened to this after they have been read.
  Type decoded;
  /// Whether it has a factor's scales or offsets.
  bool isScale = false;

  /// The allocation of such a tile, for the instruction's `rhs` or its `lhs`.
  static Allocation allocate(pcf_gpu::PromotionAttr promotion,
                             const pcf_gpu::Instruction &instruction,
                             bool isRhs, bool isScale = false);

  /// Likewise with a slot for each step of a ring.
  static Allocation allocateSlots(pcf_gpu::PromotionAttr promotion,
                                  Type element, int64_t slots);

  /// Of one step.
  ArrayRef<int64_t> getShape() const {
    return cast<RefType>(ref.getType()).getShape().drop_front(slot ? 1 : 0);
  }
  /// Whether the instruction must take its integers as unsigned.
  bool isUnsigned(const pcf_gpu::Instruction &instruction) const {
    return factor.isUnsigned && factor.type == instruction.lhs.type;
  }
  /// The elements of its step.
  int64_t getDepth() const;
  /// In a ring, where an element lies in `ref`, before the swizzle.
  Value buildOffset(LaneBuilder &lane, AffineExpr row, int64_t k) const;
  /// The elements between its panels, if its lines run along its rows.
  std::optional<int64_t> getPanel() const;
  /// Where the parts of a row alternate, one run of each is a chunk. The ref
  /// then has a dimension for the chunks, so that a lane's share is one slice.
  bool hasChunks() const { return getShape().size() == 3; }
  /// Where one of this lane's pieces of `layout` starts, as (row, k).
  SmallVector<OpFoldResult> locate(LaneBuilder &lane, const Layout &layout,
                                   int64_t piece, StringRef use) const;
  /// Moves a slice of (row, k), which lies in one chunk, to (row, chunk, k),
  /// and repeats it in so many chunks.
  Slice cutIntoChunks(LaneBuilder &lane, Slice slice, int64_t firstChunk,
                      int64_t chunks) const;
};

/// The threads that fold the terms of the same results.
struct Team {
  /// The reduction that they lie along.
  unsigned depth;
  /// The bits of a lane's id in which they differ.
  SmallVector<int32_t> laneBits;
  int64_t waves;

  Team(const Layout &layout, unsigned depth, int64_t threads);
};

/// The tile of the factor with this `index`.
SharedTile describeTile(LaneBuilder &lane, const Contraction &contraction,
                        unsigned index, Value ref, StringRef name);
/// The tiles of the factors and then of their scales, in the first of the
/// lane's allocations.
SmallVector<SharedTile, 3> describeTiles(LaneBuilder &lane,
                                         const Contraction &contraction);
/// The rows and the columns of each product.
SmallVector<std::array<const SharedTile *, 2>>
pairTiles(const Contraction &contraction, ArrayRef<SharedTile> tiles);
/// The sums of so many products, before the first step. They have the type of
/// the instruction's, unless another is given.
SmallVector<Tile> buildZeros(LaneBuilder &lane, size_t count,
                             Type element = {});
/// Begins one loop over the steps of all reductions, and sets `step` to where
/// each starts.
scf::ForOp buildSteps(LaneBuilder &lane, ArrayRef<unsigned> depth,
                      ValueRange sums, LaneBuilder::Point &step);
/// Tells Schedule the order that `plan` has for such a loop.
void markSchedule(scf::ForOp loop, pcf_gpu::PlanAttr plan);

Allocation allocateRing(MLIRContext *context, int64_t slots);
/// Builds the code of each of the plan's roles.
void buildRoles(LaneBuilder &lane, function_ref<void()> producers,
                function_ref<void()> consumers);
/// Goes on inside a branch that is taken if `index` is to 0 as `predicate`
/// says.
scf::IfOp enterBranch(LaneBuilder &lane, arith::CmpIPredicate predicate,
                      Value index);
/// Completes all but the newest batches that `contractShared` has started, and
/// updates those sums.
void awaitProducts(LaneBuilder &lane, ArrayRef<Value *> sums,
                   int64_t inFlight = 0);

/// Reads the fragments of a tile of one step and one block straight into
/// registers.
void hold(LaneBuilder &lane, SharedTile &tile);
/// Copies the step of `tile` that starts at `step` to shared memory.
void stage(LaneBuilder &lane, const SharedTile &tile,
           const LaneBuilder::Point &step);
/// Likewise into its slot of `ring`. What can start before that slot has been
/// acquired does.
void stage(LaneBuilder &lane, const SharedTile &tile,
           const LaneBuilder::Point &step, pcf_gpu::Copies copies, Value ring);

/// Reads a box of a factor of 4 or 8 bits as bytes. It must run along the last
/// of `lastLoops` in whole ones.
Value readBytes(LaneBuilder &lane, const Factor &factor,
                const LaneBuilder::Point &point, ArrayRef<int64_t> shape,
                ArrayRef<unsigned> lastLoops, bool mayOverrun = false);
/// Whether such a run can be read so, and decoded to `type`.
bool canDecode(LaneBuilder &lane, const Factor &factor, unsigned loop,
               int64_t run, Type type);
Value decode(LaneBuilder &lane, const Factor &factor, Value bytes, Type type);

/// Reads what `box` needs of each input that varies along `depth`. The others
/// get no register. For a `contraction`, its scales do, and a narrow factor may
/// come widened.
SmallVector<Tile> load(LaneBuilder &lane, const Layout &layout, const Box &box,
                       unsigned depth,
                       const std::optional<Contraction> &contraction);
/// The run along `depth` that one output needs of each of those, or null.
SmallVector<Value> getRuns(LaneBuilder &lane, ArrayRef<Tile> inputs,
                           unsigned depth, ArrayRef<int64_t> output);

/// Adds to each of `sums` the product of its rows and its columns, with the
/// plan's matrix instruction. Any scales are among `tiles`.
void contract(LaneBuilder &lane,
              ArrayRef<std::array<const SharedTile *, 2>> factors,
              MutableArrayRef<Tile> sums, ArrayRef<SharedTile> tiles = {});
/// Starts the same with an instruction that reads the current slots itself.
void contractShared(LaneBuilder &lane,
                    ArrayRef<std::array<const SharedTile *, 2>> factors,
                    MutableArrayRef<Tile> sums);
/// Likewise to the end, for sums that start anew in each stretch of the `step`.
/// `release` is built once the slots have been read.
void contractInStretches(LaneBuilder &lane,
                         ArrayRef<std::array<const SharedTile *, 2>> factors,
                         MutableArrayRef<Tile> sums,
                         const LaneBuilder::Point &step,
                         function_ref<void()> release);
/// Likewise for loaded `inputs`, with a dot product along `depth` for each
/// output.
void contract(LaneBuilder &lane, ArrayRef<Contraction::Product> products,
              ArrayRef<Tile> inputs, const Box &box, unsigned depth,
              MutableArrayRef<Tile> sums);

/// What the sum of a stretch is adjusted by, for the rows or for the columns of
/// one block: a scalar for each that the lane has sums of, or none.
struct Adjustments {
  SmallVector<Value> scales, offsets;

  /// From shared memory, for one stretch of the step.
  static Adjustments read(LaneBuilder &lane, const Factor &factor, bool isRow,
                          int64_t block, ArrayRef<SharedTile> tiles,
                          int64_t stretch);
  /// From the input itself.
  static Adjustments read(LaneBuilder &lane, const SharedTile &factor,
                          bool isRow, int64_t block,
                          const LaneBuilder::Point &step);
};
/// Adds the `products` of a stretch to a block of sums. Beside offsets,
/// `others` is the product of the other factor with ones.
Value addStretch(LaneBuilder &lane, Value sums, Value products,
                 const Adjustments &rows, const Adjustments &columns,
                 Value others = {});

/// Whether a lane has a float in `registers` that is not finite: the result is
/// then NaN, and else 0.
Value probeFinite(LaneBuilder &lane, ValueRange registers);
/// Adds the terms at a point of the reductions to the sums.
using RedoStep =
    function_ref<SmallVector<Value>(const LaneBuilder::Point &, ValueRange)>;
/// If `probe` is NaN, makes `sums` anew in loops over `depth`, the last of
/// which has this `stride`.
SmallVector<Value> redoIfNaN(LaneBuilder &lane, Value probe,
                             ArrayRef<unsigned> depth, int64_t stride,
                             ValueRange sums, RedoStep addStep);
/// An infinity that meets an offset only in the sums gives NaN. So a lane with
/// sums that are not finite computes them again, term by term.
void redoWithOffsets(LaneBuilder &lane, const Contraction &contraction,
                     MutableArrayRef<Tile> sums);

/// What `tile` holds of its factor: all of it, or the multiple that makes
/// subnormals normal where the plan says that they would be flushed.
Value rescale(LaneBuilder &lane, const SharedTile &tile, Value factor);
/// Takes that multiple out of finished `sums`. A wave in which it made one
/// overflow computes them again from memory, with the plan's `redo`.
void unscale(LaneBuilder &lane,
             ArrayRef<std::array<const SharedTile *, 2>> factors,
             MutableArrayRef<Tile> sums);

/// Applies the root's body to `box`, and goes through its reductions in their
/// order.
SmallVector<Tile> map(LaneBuilder &lane, const Layout &layout, const Box &box);
/// The bare terms of each result along `depth`, for one output. Past the end
/// they are neutral.
SmallVector<Value> mapToTerms(LaneBuilder &lane, const Reduction &reduction,
                              ArrayRef<Tile> inputs, const Box &box,
                              unsigned depth, ArrayRef<int64_t> output);

/// Folds the elements of `terms` into `sum`, in their order.
Value reduceInLane(LaneBuilder &lane, const Reduction::Fold &fold, Value terms,
                   Value sum);
/// Gives each lane the fold of a scalar over its team's lanes in the wave.
Value reduceInWave(LaneBuilder &lane, const Reduction::Fold &fold,
                   const Team &team, Value sum);
/// Likewise over all of the team, with an element of `shared` for each wave.
void reduceForTeam(LaneBuilder &lane, const Reduction &reduction,
                   const Team &team, MutableArrayRef<Value> sums,
                   ArrayRef<Value> shared);
/// For each of `elements` in turn, those of all of the team's lanes in the
/// wave.
SmallVector<Value> gatherInWave(LaneBuilder &lane, const Team &team,
                                ArrayRef<Value> elements);
/// Folds the team's `sums`, a scalar for each output of `box`, by exchanges and
/// then through `lane.sharedTiles`. `finish` builds what its first thread does
/// with a vector for each result.
void reduceAcrossTeam(LaneBuilder &lane, const Reduction &reduction,
                      const Team &team, ArrayRef<Tile> sums, const Box &box,
                      function_ref<void(MutableArrayRef<Tile>)> finish);

/// Replaces the root of a plan with Stream-K by one over this workgroup's
/// steps.
linalg::LinalgOp sliceForStreamK(RewriterBase &rewriter, LoopOp loop,
                                 linalg::LinalgOp root);
/// Under such a plan, goes on in a branch that only the last lane to arrive
/// takes, with the fold of all parts in the vectors of `sums`.
void buildStreamKFixup(LaneBuilder &lane, MutableArrayRef<Tile> sums);

/// Adds the inits to the sums of matrix instructions, rounds them, and writes
/// them in runs of adjacent columns.
void store(LaneBuilder &lane, const Contraction &contraction,
           ArrayRef<Tile> sums, bool addsInits = true);
/// Folds its init into a vector with the outputs of `box`, and writes that.
void store(LaneBuilder &lane, unsigned result, const Reduction::Fold &fold,
           Value sums, const Box &box);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_DISTRIBUTE_TILE_H
