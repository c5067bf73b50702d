// A lane has only two adjacent results of each row. Where the writes of a wave
// fill boxes, they go to shared memory instead, and one copy stores each box:
//
//                                      pcf_gpu.drain 1
//   write %v0 into %y[r, c]            write %v0 into %staging[b, r', c']
//   write %v1 into %y[r + 8, c]   =>   write %v1 into %staging[b, r' + 8, c']
//   ...                                pcf_gpu.fence
//                                      pcf_gpu.store_tile %staging into %y

#include "Analysis/ElementTypes.h"
#include "Analysis/Functions.h"
#include "Codegen/Schedule/Schedule.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/IndexProver.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
using Place = std::array<int64_t, 2>;

/// The writes of one result, as rows and columns of it.
struct Stores {
  Value ref;
  SmallVector<WriteSliceOp> writes;
  /// Of the rows. The columns are the last dimension.
  size_t rowDim = 0;
  /// Of each write from the first, and of each lane from the first.
  SmallVector<Place> places, lanes;
  int64_t run = 0;
};

class StoreStager {
public:
  StoreStager(RewriterBase &rewriter, GenericOp subgroups, GenericOp laneOp,
              int64_t lanes)
      : rewriter(rewriter), subgroups(subgroups), laneOp(laneOp),
        prover(rewriter.getContext()), lanes(lanes),
        waves(cast<ParallelOpInterface>(*subgroups)
                  .getRequestedWorkers()
                  .value_or(1)),
        wave(prover.expand(subgroups.getIds().front())),
        lane(prover.expand(laneOp.getIds().front())) {}

  /// Finds where the writes lie. False unless that is so for every wave.
  bool locate(Stores &stores);
  /// Takes at most `bytes` for each of the first `consumers` waves.
  void stage(const Stores &stores, int64_t consumers, int64_t bytes);

private:
  void addLimits(OpFoldResult size, SmallVectorImpl<AffineExpr> &limits);
  AffineExpr getSize(Value ref, size_t dim);
  bool isCutOnlyByRef(WriteSliceOp write, size_t dim, int64_t length);
  Value allocate(Type element, int64_t count, Place box);

  RewriterBase &rewriter;
  GenericOp subgroups, laneOp;
  IndexProver prover;
  int64_t lanes, waves;
  AffineExpr wave, lane;
};
} // namespace

/// Adds expressions of which `size`, unless it is zero, is the least.
void StoreStager::addLimits(OpFoldResult size,
                            SmallVectorImpl<AffineExpr> &limits) {
  llvm::append_range(limits, prover.getLimits(size));
  // One of those may be what is left of a tile, whose size is a minimum too.
  for (size_t next = 0; next < limits.size(); ++next)
    for (Value value : prover.getValues(limits[next])) {
      if (!value.getDefiningOp<affine::AffineMinOp>())
        continue;
      AffineExpr symbol = prover.expand(value),
                 rest = prover.simplify(limits[next] - symbol);
      if (llvm::is_contained(prover.getValues(rest), value))
        continue;
      for (AffineExpr bound : prover.getLimits(value))
        limits.push_back(bound + rest);
      limits.erase(limits.begin() + next--);
      break;
    }
}

/// Of arguments whose sizes must be equal, loops count by the first.
AffineExpr StoreStager::getSize(Value ref, size_t dim) {
  auto owner = cast<ParallelOpInterface>(ref.getParentBlock()->getParentOp());
  unsigned number = llvm::find(owner.getRefs(), ref) - owner.getRefs().begin();
  OpOperand *init = owner.getInit(number);
  if (BlockArgument buffer = init ? getArgument(init->get()) : nullptr) {
    auto function = owner->getParentOfType<func::FuncOp>();
    Attribute name = getArgumentSize(function, buffer.getArgNumber(), dim);
    for (BlockArgument other : function.getArguments())
      if (auto type = dyn_cast<ShapedType>(other.getType()))
        for (int64_t side : llvm::seq(type.getRank()))
          if (getArgumentSize(function, other.getArgNumber(), side) == name)
            return prover.getSize(other, side);
  }
  return prover.getSize(owner->getResult(number), dim);
}

/// Whether a write lacks just the elements that would be outside its ref.
bool StoreStager::isCutOnlyByRef(WriteSliceOp write, size_t dim,
                                 int64_t length) {
  SmallVector<AffineExpr> limits;
  addLimits(write.getMixedSizes()[dim], limits);
  AffineExpr left = getSize(write.getRef(), dim) -
                    prover.expand(write.getMixedOffsets()[dim]);
  return llvm::all_of(limits, [&](AffineExpr limit) {
    if (prover.isEqual(limit, left))
      return true;
    limit = prover.simplify(limit);
    if (!llvm::all_of(prover.getValues(limit), [&](Value value) {
          return value == subgroups.getIds().front() ||
                 value == laneOp.getIds().front();
        }))
      return false;
    return llvm::all_of(llvm::seq(waves * lanes), [&](int64_t thread) {
      return evaluate(limit, {}, {thread / lanes, thread % lanes}) >= length;
    });
  });
}

bool StoreStager::locate(Stores &stores) {
  auto expand = [&](WriteSliceOp write) {
    return llvm::map_to_vector(
        write.getMixedOffsets(),
        [&](OpFoldResult offset) { return prover.expand(offset); });
  };
  SmallVector<AffineExpr> first = expand(stores.writes.front());
  if (first.size() < 2)
    return false;
  size_t last = first.size() - 1;
  for (size_t dim : llvm::seq(last))
    if (llvm::is_contained(prover.getValues(first[dim]),
                           laneOp.getIds().front()))
      stores.rowDim = dim;
  auto addDistance = [&](ArrayRef<AffineExpr> to, ArrayRef<AffineExpr> from,
                         SmallVectorImpl<Place> &places) {
    Place &place = places.emplace_back();
    return llvm::all_of(llvm::seq(to.size()), [&](size_t dim) {
      std::optional<int64_t> distance = prover.getConstant(to[dim] - from[dim]);
      if (dim != stores.rowDim && dim != last)
        return distance == 0;
      place[dim == last] = distance.value_or(-1);
      return distance >= 0;
    });
  };
  auto onLane = [&](int64_t id) {
    return llvm::map_to_vector(first, [&](AffineExpr offset) {
      return offset.replace(lane, rewriter.getAffineConstantExpr(id));
    });
  };
  SmallVector<AffineExpr> origin = onLane(0);
  for (int64_t id : llvm::seq(lanes))
    if (!addDistance(onLane(id), origin, stores.lanes))
      return false;
  auto type = dyn_cast<VectorType>(stores.writes.front().getValue().getType());
  stores.run = type ? type.getNumElements() : 0;
  return type && !isPacked(type) && type.getShape().back() == stores.run &&
         prover.simplify(origin.back() * getElementBytes(type))
             .isMultipleOf(kMaxAccessBytes) &&
         llvm::all_of(stores.writes, [&](WriteSliceOp write) {
           return write.getValue().getType() == type && write.hasUnitStride() &&
                  addDistance(expand(write), first, stores.places) &&
                  llvm::all_of(llvm::seq(first.size()), [&](size_t dim) {
                    return isCutOnlyByRef(write, dim, type.getDimSize(dim));
                  });
         });
}

/// How many writes in a row fill each box of this shape, or 0 if they do not.
static int64_t countWritesPerBox(const Stores &stores, Place box) {
  int64_t count = box[0] * box[1] / (stores.run * std::ssize(stores.lanes));
  if (!count || std::ssize(stores.places) % count)
    return 0;
  for (auto [index, place] : llvm::enumerate(stores.places)) {
    Place corner = stores.places[index / count * count];
    for (Place lane : stores.lanes)
      for (size_t dim : {0, 1})
        if (int64_t at = place[dim] + lane[dim] - corner[dim];
            at < 0 || at + (dim ? stores.run : 1) > box[dim])
          return 0;
  }
  return count;
}

Value StoreStager::allocate(Type element, int64_t count, Place box) {
  OpBuilder::InsertionGuard guard(rewriter);
  Operation *yield = subgroups.getInitializer().front().getTerminator();
  rewriter.setInsertionPoint(yield);
  MLIRContext *context = rewriter.getContext();
  auto type =
      RefType::get({count, box[0], box[1]}, element, subgroups.getScope());
  auto alloc =
      AllocOp::create(rewriter, subgroups.getLoc(), type, ValueRange());
  int64_t bytes = getElementBytes(element);
  AffineExpr row, column;
  bindDims(context, row, column);
  pcf_gpu::setLayout(
      alloc, pcf_gpu::LayoutAttr::get(
                 context, {{box[0], box[1]},
                           AffineMap::get(2, 0, row * box[1] + column),
                           pcf_gpu::getLineSwizzle(box[1] * bytes, bytes)}));
  alloc->setDiscardableAttr(pcf_gpu::kLastingAttr, rewriter.getUnitAttr());
  yield->insertOperands(yield->getNumOperands(), alloc.getResult());
  return subgroups.getBody().insertArgument(yield->getNumOperands() - 1, type,
                                            subgroups.getLoc());
}

void StoreStager::stage(const Stores &stores, int64_t consumers,
                        int64_t bytes) {
  constexpr int64_t kRows = 16, kShortestLine = 32;
  Type element = getElementTypeOrSelf(stores.ref);
  int64_t line = pcf_gpu::kLineBytes, perBox = 0;
  for (; line >= kShortestLine; line /= 2) {
    if (kRows * line <= bytes)
      perBox =
          countWritesPerBox(stores, {kRows, line / getElementBytes(element)});
    if (perBox)
      break;
  }
  if (!perBox)
    return;
  Place box{kRows, line / getElementBytes(element)};
  int64_t buffers = std::min<int64_t>(bytes / (kRows * line), 2);
  Value staging = allocate(element, consumers * buffers, box);

  AffineExpr zero = rewriter.getAffineConstantExpr(0);
  ArrayRef<WriteSliceOp> writes = stores.writes;
  for (int64_t index = 0; !writes.empty(); ++index) {
    WriteSliceOp first = writes.front();
    Location loc = first.getLoc();
    auto corner =
        llvm::map_to_vector(first.getMixedOffsets(), [&](auto offset) {
          return prover.expand(offset).replace(lane, zero);
        });
    auto build = [&](AffineExpr expr) {
      return prover.build(rewriter, loc, expr);
    };
    auto buildValue = [&](AffineExpr expr) {
      return getValueOrCreateConstantIndexOp(rewriter, loc, build(expr));
    };
    AffineExpr buffer = wave % consumers * buffers + index % buffers;
    // The last box of the tile before may have had either buffer.
    rewriter.setInsertionPoint(first);
    pcf_gpu::DrainOp::create(rewriter, loc, index ? buffers - 1 : 0);
    for (WriteSliceOp write : writes.take_front(perBox)) {
      rewriter.setInsertionPointAfter(write);
      auto getInBox = [&](size_t dim) {
        return build(prover.expand(write.getMixedOffsets()[dim]) - corner[dim]);
      };
      auto type = VectorType::get({1, 1, stores.run}, element);
      Slice slice = Slice::dense(
          rewriter.getContext(),
          {build(buffer), getInBox(stores.rowDim), getInBox(corner.size() - 1)},
          getAsIndexOpFoldResult(rewriter.getContext(), type.getShape()));
      WriteSliceOp::create(rewriter, loc,
                           rewriter.createOrFold<vector::ShapeCastOp>(
                               loc, type, write.getValue()),
                           staging, slice);
    }
    SmallVector<int64_t> sides(corner.size(), 1);
    sides[stores.rowDim] = box[0];
    sides.back() = box[1];
    pcf_gpu::FenceOp::create(rewriter, loc);
    Value offset = buildValue(buffer * box[0] * box[1]);
    pcf_gpu::StoreTileOp::create(rewriter, loc, staging, offset, stores.ref,
                                 llvm::map_to_vector(corner, buildValue),
                                 sides);
    writes = writes.drop_front(perBox);
  }
  for (WriteSliceOp write : stores.writes)
    rewriter.eraseOp(write);
}

/// The K loop then hides their latency.
static void readEarly(RewriterBase &rewriter, scf::ForOp loop,
                      int64_t registers) {
  SmallVector<vector::TransferReadOp> reads;
  for (Operation *op = loop->getNextNode(); op; op = op->getNextNode())
    if (auto read = dyn_cast<vector::TransferReadOp>(op))
      reads.push_back(read);
  for (vector::TransferReadOp read : reads) {
    VectorType type = read.getVectorType();
    registers -= llvm::divideCeilSigned(
        type.getNumElements() * getElementBytes(type), 4);
    FailureOr<SmallVector<Operation *>> needed =
        findOpsToHoist(read.getResult(), loop);
    if (registers >= 0 && succeeded(needed))
      for (Operation *op : *needed)
        rewriter.moveOpBefore(op, loop);
  }
}

void pcf::scheduleEpilogue(RewriterBase &rewriter, scf::ForOp loop,
                           pcf_gpu::RolesAttr roles, const Target &target) {
  auto findLevel = [&](ScopeAttrInterface scope) {
    return dyn_cast_if_present<GenericOp>(
        getEnclosingOp(loop, scope).getOperation());
  };
  GenericOp subgroups = findLevel(SubgroupScopeAttr::get(loop.getContext())),
            lanes = findLevel(LaneScopeAttr::get(loop.getContext()));
  if (!subgroups || !lanes || subgroups.getInitializer().empty())
    return;
  readEarly(rewriter, loop, roles.getSpare());

  llvm::MapVector<Value, Stores> results;
  for (auto write : loop->getBlock()->getOps<WriteSliceOp>())
    results.try_emplace(write.getRef(), Stores{write.getRef()})
        .first->second.writes.push_back(write);
  StoreStager stager(rewriter, subgroups, lanes, target.getResources().lanes);
  results.remove_if([&](std::pair<Value, Stores> &entry) {
    auto &[ref, stores] = entry;
    auto owner =
        dyn_cast<ParallelOpInterface>(ref.getParentBlock()->getParentOp());
    Type element = getElementTypeOrSelf(ref);
    return !owner || !isa<WorkgroupScopeAttr>(owner.getScope()) ||
           !llvm::is_contained(owner.getRefs(), ref) ||
           !ref.hasNUses(stores.writes.size()) || !element.isIntOrFloat() ||
           element.getIntOrFloatBitWidth() < 8 || !stager.locate(stores);
  });
  int64_t consumers =
      cast<ParallelOpInterface>(*subgroups).getRequestedWorkers().value_or(1) -
      roles.getProducers();
  for (auto &[ref, stores] : results)
    stager.stage(stores, consumers, roles.getStaging() / std::ssize(results));
}
