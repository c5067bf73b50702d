// Masks and the rescaling of sums lie behind branches that few steps take.

#include "Codegen/Distribute/OnlineSoftmax.h"

#include "Codegen/Plan/Attention/PlanAttention.h"
#include "Codegen/Plan/LayoutDims.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numbers>

using namespace mlir;
using namespace mlir::pcf;
using Point = LaneBuilder::Point;

/// A peak stays until a weight would pass 2 to this power.
constexpr double kSlack = 6;
constexpr double kLowest = std::numeric_limits<float>::lowest();

/// An element of one of the root's tensors of indices, less the number of the
/// first key.
static Value readKey(LaneBuilder &lane, const Attention &attention, Value limit,
                     ArrayRef<AffineExpr> row) {
  auto read = [&](Value tensor, ArrayRef<AffineExpr> place) {
    Value element = lane.math.read(tensor, {{1}, llvm::to_vector(place)});
    return lane.math.getExpr(
        lane.rewriter.createOrFold<vector::ExtractOp>(lane.loc, element, 0));
  };
  AffineExpr first = read(lane.root->getOperand(Attention::KeyNumbers),
                          lane.rewriter.getAffineConstantExpr(0));
  return lane.math.buildValue(
      read(limit, row.take_front(attention.countOuterLoops())) - first);
}

/// The first key that any of `rows` may see, and the end of those.
static std::array<Value, 2>
findSeen(LaneBuilder &lane, const Attention &attention, ArrayRef<Point> rows) {
  auto choose = [&](bool isLarger, Value a, Value b) {
    return isLarger
               ? lane.rewriter.createOrFold<arith::MaxSIOp>(lane.loc, a, b)
               : lane.rewriter.createOrFold<arith::MinSIOp>(lane.loc, a, b);
  };
  Value zero = lane.math.buildValue(lane.sizes.back() * 0),
        size = lane.math.buildValue(lane.sizes.back());
  std::array seen{zero, size};
  for (auto [index, limit] : llvm::enumerate(attention.getLimits())) {
    bool isLower = std::cmp_less(index, attention.attribute.getLower());
    Value widest;
    for (const Point &row : rows) {
      Value key = readKey(lane, attention, limit, row);
      widest = widest ? choose(!isLower, widest, key) : key;
    }
    widest = choose(/*isLarger=*/!isLower, widest, isLower ? size : zero);
    seen[!isLower] = choose(isLower, widest, seen[!isLower]);
  }
  return seen;
}

KeyRange KeyRange::of(LaneBuilder &lane, const Attention &attention) {
  SmallVector<Point> corners{lane.getOrigin()};
  for (unsigned loop : attention.second.rows)
    for (Point corner : SmallVector<Point>(ArrayRef(corners).take_front(
             lane.tile[loop] > 1 ? corners.size() : 0))) {
      corner[loop] = corner[loop] + lane.tile[loop] - 1;
      corners.push_back(corner);
    }
  auto [lower, upper] = findSeen(lane, attention, corners);
  AffineExpr first = lane.math.getExpr(lower);
  // A schedule fetches the first step even if there is none, so that must
  // exist.
  if (first != 0) {
    Value last = lane.rewriter.createOrFold<arith::MaxSIOp>(
        lane.loc, lane.math.buildValue(lane.sizes.back() - 1),
        lane.math.buildValue(first * 0));
    int64_t step = lane.tile.back();
    first = lane.math
                .getExpr(lane.rewriter.createOrFold<arith::MinSIOp>(
                    lane.loc, lower, last))
                .floorDiv(step) *
            step;
  }
  return {first, lane.math.getExpr(upper) - first};
}

KeyRange KeyRange::withSomeStep(LaneBuilder &lane) const {
  if (isa<AffineConstantExpr>(count) &&
      cast<AffineConstantExpr>(count).getValue() > 0)
    return *this;
  auto build = [&](AffineExpr expr) { return lane.math.buildValue(expr); };
  Value isEmpty =
      arith::CmpIOp::create(lane.rewriter, lane.loc, arith::CmpIPredicate::sle,
                            build(count), build(count * 0));
  auto choose = [&](AffineExpr ifEmpty, AffineExpr usual) {
    return lane.math.getExpr(lane.rewriter.createOrFold<arith::SelectOp>(
        lane.loc, isEmpty, build(ifEmpty), build(usual)));
  };
  int64_t step = lane.tile.back();
  return {choose(lane.sizes.back().floorDiv(step) + 1, first.floorDiv(step)) *
              step,
          choose(count * 0 + step, count)};
}

OnlineSoftmax::OnlineSoftmax(LaneBuilder &lane, const Attention &attention,
                             Layout scores)
    : sums(buildZeros(lane, 1).front()), lane(lane), rewriter(lane.rewriter),
      attention(attention), layout(std::move(scores)),
      instruction(lane.plan.getInstruction().describe()), team(layout, 1, 1),
      terms(countTerms(attention, instruction)),
      scale(attention.attribute.getScale().getValueAsDouble() *
            std::numbers::log2e),
      gain(terms > 1 && instruction.lhs.type.isF16() ? std::exp2(15 - kSlack)
                                                     : 1) {
  Value nothing = arith::ConstantOp::create(
      rewriter, lane.loc,
      rewriter.getZeroAttr(
          VectorType::get(layout.domain.back(), rewriter.getF32Type())));
  for (int64_t fragment : llvm::seq(layout.domain[kRowFragmentDim])) {
    Point point = lane.getOrigin();
    lane.advance(point, attention.second.rows,
                 lane.math.getExpr(lane.math.build(
                     lane.locate(layout, {0, 0, 0, fragment}).front(), "row")));
    auto [lower, upper] = findSeen(lane, attention, point);
    rows.push_back({point, lower, upper, number(kLowest), nothing, {}});
  }
}

SmallVector<Value> OnlineSoftmax::getCarried() const {
  SmallVector<Value> values = sums.registers;
  for (const Row &row : rows)
    values.append({row.peak, row.total});
  return values;
}

void OnlineSoftmax::setCarried(ValueRange values) {
  auto next = values.begin();
  for (Value &block : sums.registers)
    block = *next++;
  for (Row &row : rows)
    for (Value *value : {&row.peak, &row.total})
      *value = *next++;
}

/// An f32, or a vector of them with the type of `like`.
Value OnlineSoftmax::number(double value, Value like) {
  return createScalarOrSplatConstant(
      rewriter, lane.loc, like ? like.getType() : rewriter.getF32Type(),
      APFloat(static_cast<float>(value)));
}

Value OnlineSoftmax::spread(Value scalar, Value like) {
  auto type = dyn_cast<VectorType>(like.getType());
  return type ? vector::BroadcastOp::create(
                    rewriter, lane.loc, type.clone(scalar.getType()), scalar)
              : scalar;
}

OnlineSoftmax::Runs OnlineSoftmax::split(Value block) {
  Runs runs(rows.size());
  for (auto [row, list] : llvm::enumerate(runs))
    for (int64_t fragment :
         llvm::seq(cast<VectorType>(block.getType()).getDimSize(0)))
      list.push_back(vector::ExtractOp::create(
          rewriter, lane.loc, block,
          ArrayRef{fragment, static_cast<int64_t>(row)}));
  return runs;
}

Value OnlineSoftmax::join(const Runs &runs, Type type) {
  Value block =
      arith::ConstantOp::create(rewriter, lane.loc, rewriter.getZeroAttr(type));
  for (auto [row, list] : llvm::enumerate(runs))
    for (auto [fragment, run] : llvm::enumerate(list))
      block = vector::InsertOp::create(
          rewriter, lane.loc, run, block,
          ArrayRef{static_cast<int64_t>(fragment), static_cast<int64_t>(row)});
  return block;
}

/// Where this lane's run of a fragment starts in a step.
AffineExpr OnlineSoftmax::getKey(int64_t fragment) {
  return lane.math.getExpr(
             lane.math.build(lane.locate(layout, {}).back(), "key")) +
         layout.at({0, 0, 0, 0, fragment, 0, 0}).back();
}

void OnlineSoftmax::applyFunction(Runs &scores, AffineExpr key) {
  unsigned outer = attention.countOuterLoops();
  for (auto [row, runs] : llvm::zip_equal(rows, scores))
    for (auto [fragment, run] : llvm::enumerate(runs)) {
      Window window{{layout.domain.back()},
                    llvm::to_vector(ArrayRef(row.point).take_front(outer))};
      window.coordinates.push_back(key +
                                   getKey(static_cast<int64_t>(fragment)) +
                                   rewriter.getAffineDimExpr(0));
      for (auto [own, coordinate] : llvm::enumerate(window.coordinates))
        if (size_t loop = own + (own == outer); !lane.isInside(loop))
          window.bounds.push_back({coordinate, lane.sizes[loop]});
      SmallVector<Value> operands(attention.scores->getNumOperands());
      operands.front() = run;
      run = lane.math.apply(attention.scores, window, operands).front();
    }
}

/// Replaces `values` with what `change` makes of them, if `condition` holds.
static void changeIf(RewriterBase &rewriter, Location loc, Value condition,
                     ArrayRef<Value *> values, function_ref<void()> change) {
  auto before = llvm::to_vector(llvm::make_pointee_range(values));
  auto branch = scf::IfOp::create(rewriter, loc, ValueRange(before).getTypes(),
                                  condition, /*withElseRegion=*/true);
  rewriter.setInsertionPointToStart(branch.thenBlock());
  change();
  scf::YieldOp::create(rewriter, loc,
                       llvm::to_vector(llvm::make_pointee_range(values)));
  rewriter.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(rewriter, loc, before);
  rewriter.setInsertionPointAfter(branch);
  for (auto [value, result] : llvm::zip_equal(values, branch.getResults()))
    *value = result;
}

void OnlineSoftmax::hide(Runs &scores, AffineExpr key) {
  using enum arith::CmpIPredicate;
  Location loc = lane.loc;
  int64_t step = lane.tile.back();
  bool hasLower = attention.attribute.getLower() > 0;
  Value first = lane.math.buildValue(key),
        end = lane.math.buildValue(key + step);
  Value isEdge = arith::ConstantIntOp::create(rewriter, loc, 0, 1);
  auto add = [&](arith::CmpIPredicate predicate, Value a, Value b) {
    isEdge = rewriter.createOrFold<arith::OrIOp>(
        loc, arith::CmpIOp::create(rewriter, loc, predicate, a, b), isEdge);
  };
  SmallVector<Value *> all;
  for (auto [row, runs] : llvm::zip_equal(rows, scores)) {
    if (hasLower)
      add(slt, first, row.lower);
    add(sgt, end, row.upper);
    llvm::append_range(all, llvm::make_pointer_range(runs));
  }

  changeIf(rewriter, loc, isEdge, all, [&] {
    // From the lane's first key, so that its others are constants.
    auto getRelative = [&](Value limit) -> Value {
      OpFoldResult clamped =
          lane.buildClamped(key + getKey(0), step, lane.math.getExpr(limit));
      return rewriter.createOrFold<arith::IndexCastOp>(
          loc, rewriter.getI32Type(),
          getValueOrCreateConstantIndexOp(rewriter, loc, clamped));
    };
    for (auto [row, runs] : llvm::zip_equal(rows, scores)) {
      Value lower = getRelative(row.lower), upper = getRelative(row.upper);
      for (auto [fragment, run] : llvm::enumerate(runs)) {
        auto start = static_cast<int32_t>(
            layout.at({0, 0, 0, 0, static_cast<int64_t>(fragment), 0, 0})
                .back());
        Value keys = arith::ConstantOp::create(
            rewriter, loc,
            rewriter.getI32VectorAttr(llvm::to_vector(llvm::seq<int32_t>(
                start, start + static_cast<int32_t>(layout.domain.back())))));
        Value isSeen = arith::CmpIOp::create(rewriter, loc, slt, keys,
                                             spread(upper, keys));
        if (hasLower)
          isSeen = arith::AndIOp::create(
              rewriter, loc, isSeen,
              arith::CmpIOp::create(rewriter, loc, sge, keys,
                                    spread(lower, keys)));
        run = arith::SelectOp::create(rewriter, loc, isSeen, run,
                                      number(-INFINITY, run));
      }
    }
  });
}

/// The difference comes first, since a large score's product would lose it.
Value OnlineSoftmax::getWeight(Value score, Value peak) {
  Value below =
      arith::SubFOp::create(rewriter, lane.loc, score, spread(peak, score));
  Value exponent =
      arith::MulFOp::create(rewriter, lane.loc, below, number(scale, score));
  return pcf_gpu::EstimateOp::create(rewriter, lane.loc, score.getType(),
                                     pcf_gpu::Estimate::Exp2, exponent);
}

void OnlineSoftmax::raisePeaks(const Runs &scores, bool scalesSums) {
  Location loc = lane.loc;
  Reduction::Fold largest{vector::CombiningKind::MAXNUMF};
  SmallVector<Value> peaks;
  anyRises = {};
  for (auto [row, runs] : llvm::zip_equal(rows, scores)) {
    Value top = row.peak;
    for (Value run : runs)
      top = reduceInLane(lane, largest, run, top);
    top = reduceInWave(lane, largest, team, top);
    Value rises = arith::CmpFOp::create(
        rewriter, loc, arith::CmpFPredicate::OGT,
        arith::SubFOp::create(rewriter, loc, top, row.peak),
        number(kSlack / scale));
    peaks.append({rises, top});
    anyRises =
        anyRises ? arith::OrIOp::create(rewriter, loc, anyRises, rises) : rises;
  }

  SmallVector<Value *> all;
  for (Row &row : rows) {
    row.share = number(1);
    all.append({&row.peak, &row.total, &row.share});
  }
  changeIfRisen(all, scalesSums, [&] {
    for (auto [index, row] : llvm::enumerate(rows)) {
      // The lanes of a row must agree, whatever their other rows do.
      Value peak = arith::SelectOp::create(rewriter, loc, peaks[2 * index],
                                           peaks[2 * index + 1], row.peak);
      row.share = getWeight(std::exchange(row.peak, peak), peak);
      row.total = arith::MulFOp::create(rewriter, loc, row.total,
                                        spread(row.share, row.total));
    }
  });
}

void OnlineSoftmax::changeIfRisen(SmallVector<Value *> values, bool scalesSums,
                                  function_ref<void()> change) {
  if (!scalesSums)
    return changeIf(rewriter, lane.loc, anyRises, values, change);
  auto blocks = llvm::map_to_vector(sums.registers,
                                    [&](Value block) { return split(block); });
  for (Runs &block : blocks)
    for (SmallVector<Value> &runs : block)
      llvm::append_range(values, llvm::make_pointer_range(runs));
  changeIf(rewriter, lane.loc, anyRises, values, [&] {
    change();
    for (Runs &block : blocks)
      for (auto [row, runs] : llvm::zip_equal(rows, block))
        for (Value &run : runs)
          run = arith::MulFOp::create(rewriter, lane.loc, run,
                                      spread(row.share, run));
  });
  for (auto [block, runs] : llvm::zip_equal(sums.registers, blocks))
    block = join(runs, block.getType());
}

/// A lane has the keys that it is to multiply, unless each takes whole rows.
SmallVector<Value> OnlineSoftmax::buildOperands(const Runs &weights) {
  Location loc = lane.loc;
  int64_t step = lane.tile.back(),
          perRound = instruction.getRoundDepth(step) / instruction.parts;
  SmallVector<SmallVector<Value>> rounds(step /
                                         instruction.getRoundDepth(step));
  for (ArrayRef<Value> runs : weights) {
    SmallVector<Value> elements;
    for (Value run : runs)
      llvm::append_range(
          elements,
          vector::ToElementsOp::create(rewriter, loc, run).getResults());
    if (std::ssize(elements) * instruction.parts < step)
      elements = gatherInWave(lane, team, elements);
    for (auto [index, round] : llvm::enumerate(rounds))
      llvm::append_range(round,
                         ArrayRef(elements).slice(index * perRound, perRound));
  }
  auto type =
      VectorType::get({std::ssize(rows), perRound}, instruction.rhs.type);
  return llvm::map_to_vector(rounds, [&](ArrayRef<Value> elements) -> Value {
    return vector::FromElementsOp::create(rewriter, loc, type, elements);
  });
}

Value OnlineSoftmax::weigh(Value product, AffineExpr key, bool areSumsReady) {
  Location loc = lane.loc;
  lane.math.forgetReads();
  Runs runs = split(product);
  if (attention.scores)
    applyFunction(runs, key);
  if (!attention.getLimits().empty() || !lane.isInside(lane.tile.size() - 1) ||
      (instruction.readsShared() &&
       !isa<AffineConstantExpr>(lane.sizes.back())))
    hide(runs, key);
  raisePeaks(runs, areSumsReady);
  for (auto [row, list] : llvm::zip_equal(rows, runs))
    for (Value &run : list) {
      run = getWeight(run, row.peak);
      row.total = arith::AddFOp::create(rewriter, loc, row.total, run);
      run = rewriter.createOrFold<arith::MulFOp>(loc, run, number(gain, run));
    }
  return join(runs, product.getType());
}

SmallVector<SmallVector<Value>> OnlineSoftmax::buildTerms(Value weights) {
  Location loc = lane.loc;
  Runs runs = split(weights);
  // A NaN reaches the result through the total, whatever it is rounded to.
  auto noNans = arith::FastMathFlagsAttr::get(rewriter.getContext(),
                                              arith::FastMathFlags::nnan);
  // Each term is what the rounding of those before it has left.
  SmallVector<SmallVector<Value>> operands;
  for (int64_t term : llvm::seq(terms)) {
    Runs rounded = runs;
    for (auto [list, rests] : llvm::zip_equal(rounded, runs))
      for (auto [run, rest] : llvm::zip_equal(list, rests)) {
        if (Type narrow =
                cast<VectorType>(run.getType()).clone(instruction.rhs.type);
            narrow != run.getType())
          run = arith::TruncFOp::create(rewriter, loc, narrow, run, nullptr,
                                        noNans);
        if (term + 1 < terms)
          rest = arith::SubFOp::create(
              rewriter, loc, rest,
              arith::ExtFOp::create(rewriter, loc, rest.getType(), run));
      }
    operands.push_back(buildOperands(rounded));
  }
  return operands;
}

void OnlineSoftmax::finish() {
  Location loc = lane.loc;
  Reduction::Fold add{vector::CombiningKind::ADD};
  int64_t fragments = sums.layout.domain[kColumnFragmentDim];
  Runs peaks, totals;
  for (const Row &row : rows) {
    Value peak = arith::MulFOp::create(rewriter, loc, row.peak,
                                       number(scale / std::numbers::log2e));
    peak = arith::MaximumFOp::create(rewriter, loc, peak, number(kLowest));
    peaks.emplace_back(fragments, spread(peak, row.total));
    Value total = reduceInWave(
        lane, add, team, reduceInLane(lane, add, row.total, number(-0.0)));
    totals.emplace_back(fragments, spread(total, row.total));
  }
  for (Value &block : sums.registers)
    block = rewriter.createOrFold<arith::MulFOp>(loc, block,
                                                 number(1 / gain, block));
  auto asTile = [&](const Runs &runs) {
    return Tile{sums.layout, SmallVector<Value>(
                                 sums.registers.size(),
                                 join(runs, sums.registers.front().getType()))};
  };
  store(lane, attention.second, {sums, asTile(peaks), asTile(totals)},
        /*addsInits=*/false);
}
