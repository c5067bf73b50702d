// A product, any function of it, a softmax and a second product become one root
// with an online softmax, and its division an epilogue:
//
//   %s = queries times keys {inner}
//   %x = f(%s) {inner}
//   %sum, %peak, %total = generic ins(%x, %values, limits...) {attention}
//   %y = %sum / %total

#include "Analysis/Attention.h"
#include "Analysis/Reduction.h"
#include "Analysis/RootLoops.h"
#include "Codegen/Form/AttentionMasks.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Form/Softmax.h"
#include "Codegen/Form/Space.h"
#include "Codegen/Plan/Attention/PlanAttention.h"
#include "Codegen/Plan/Problem.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"
#include "Support/TensorViews.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pcf;
using Operand = Space::Operand;

namespace {
/// One of the outer loops: a digit of one of the second product's.
struct Digit {
  unsigned loop;
  int64_t stride, size;
};

class AttentionFinder {
public:
  AttentionFinder(RewriterBase &rewriter, linalg::LinalgOp root,
                  const Target &target)
      : rewriter(rewriter), root(root), loc(root.getLoc()), target(target),
        prover(root.getContext()) {}

  /// With this factor of the root as the weights. Null if there is no softmax,
  /// empty on success, and else why it stays apart.
  const char *run(Value weight, Value factor);

private:
  unsigned getKeys() const { return outer.size(); }
  unsigned getDepth() const { return outer.size() + 1; }
  unsigned getFeatures() const { return outer.size() + 2; }
  AffineExpr getLoopSize(linalg::LinalgOp op, unsigned loop);

  bool findLoops(Value weight);
  const char *trace(Value weight, Value factor);
  bool traceProduct(Value formula);
  void split(size_t digit, int64_t size);
  bool splitForViews();
  SmallVector<unsigned> getRows();
  const char *findObstacle();
  int64_t countNeededBits();

  Operand buildScores(Space &space, double &scale);
  linalg::GenericOp buildRoot(Space &space);
  Value buildResult(Space &space, linalg::GenericOp online,
                    OpFoldResult keyCount);

  RewriterBase &rewriter;
  linalg::LinalgOp root;
  Location loc;
  const Target &target;
  IndexProver prover;
  /// Loops of the root.
  unsigned keys = 0, features = 0;
  SmallVector<Digit> outer;
  int64_t depth = ShapedType::kDynamic;

  std::optional<Formulas> formulas;
  Softmax softmax;
  /// Formulas, of which the product is `productScale` times that of the first
  /// two.
  Value query, key, value, product, weights;
  double productScale = 1;
};
} // namespace

AffineExpr AttentionFinder::getLoopSize(linalg::LinalgOp op, unsigned loop) {
  SmallVector<std::pair<Value, unsigned>> dims;
  op.mapIterationSpaceDimToAllOperandDims(loop, dims);
  // Of several operands, the one that has come through the softmax.
  auto *own = llvm::find_if(
      dims, [&](auto dim) { return isComputedOnRead(dim.first); });
  auto [tensor, dim] = own == dims.end() ? dims.front() : *own;
  return prover.getSize(tensor, dim);
}

bool AttentionFinder::findLoops(Value weight) {
  SmallVector<int64_t> ranges = root.getStaticLoopRanges();
  std::optional<Factor> factor = matchFactor(root, weight);
  if (!factor || llvm::is_contained(ranges, 0))
    return false;
  auto isLong = [&](unsigned loop) { return ranges[loop] != 1; };
  auto sums = llvm::filter_to_vector(getReductionLoops(root), isLong);
  auto others =
      llvm::filter_to_vector(getResultLoops(root), [&](unsigned loop) {
        return isLong(loop) &&
               !root.getIndexingMapsArray()[factor->input].isFunctionOfDim(
                   loop);
      });
  if (sums.size() != 1 || others.size() != 1)
    return false;
  keys = sums.front();
  features = others.front();
  outer.clear();
  for (unsigned loop : getResultLoops(root))
    if (loop != features)
      outer.push_back({loop, 1, ranges[loop]});
  return !outer.empty();
}

bool AttentionFinder::traceProduct(Value formula) {
  std::optional<Fold> fold =
      Fold::match(*formulas, formula, rewriter.getAffineDimExpr(getDepth()));
  std::optional<std::array<Value, 2>> factors =
      fold ? matchProduct(fold->op, fold->result) : std::nullopt;
  if (!factors || !isZeroSplat(fold->op.getDpsInits()[fold->result]))
    return false;
  depth = fold->op.getStaticLoopRanges()[fold->loop];
  productScale = 1;
  for (Value &factor : *factors) {
    factor = formulas->get(fold->op, factor, fold->point);
    if (!factor)
      return false;
    productScale *= takeScale(factor, /*isRounding=*/false);
    if (formulas->getElements(factor).empty() ||
        !getLoops(*formulas, factor)[getDepth()])
      return false;
  }
  bool isFirst = getLoops(*formulas, factors->front())[getKeys()];
  query = (*factors)[isFirst];
  key = (*factors)[!isFirst];
  product = formula;
  return getLoops(*formulas, key)[getKeys()] &&
         !getLoops(*formulas, query)[getKeys()];
}

const char *AttentionFinder::trace(Value weight, Value factor) {
  SmallVector<int64_t> sizes = root.getStaticLoopRanges(), ranges;
  Formulas::Indices point(sizes.size(), rewriter.getAffineConstantExpr(0));
  for (const Digit &digit : outer) {
    point[digit.loop] = point[digit.loop] +
                        rewriter.getAffineDimExpr(ranges.size()) * digit.stride;
    ranges.push_back(digit.size);
  }
  ranges.append({sizes[keys], depth, sizes[features]});
  point[keys] = rewriter.getAffineDimExpr(getKeys());
  point[features] = rewriter.getAffineDimExpr(getFeatures());
  formulas.emplace(rewriter.getContext(), ranges);

  weights = formulas->get(root, weight, point);
  std::optional<Softmax> found =
      Softmax::match(*formulas, weights, point[keys]);
  if (!found)
    return nullptr;
  softmax = *found;
  value = formulas->stripWidening(formulas->get(root, factor, point));
  if (!value || formulas->getElements(value).empty() ||
      !getLoops(*formulas, value)[getKeys()] ||
      !getLoops(*formulas, value)[getFeatures()])
    return "its values are no matrix";
  if (llvm::none_of(formulas->listParts(softmax.scores),
                    [&](Value part) { return traceProduct(part); }))
    return "its scores come from no product over one loop";
  return "";
}

void AttentionFinder::split(size_t digit, int64_t size) {
  Digit low = outer[digit], &high = outer[digit];
  low.size = size;
  high.stride *= size;
  high.size = ShapedType::isStatic(high.size) ? high.size / size : high.size;
  outer.insert(outer.begin() + digit + 1, low);
}

/// Cuts a loop that an operand divides, as one of grouped heads does.
bool AttentionFinder::splitForViews() {
  for (Value formula : {key, value, query})
    for (AffineExpr index :
         findViewed(*formulas, formula)
             ? ArrayRef<AffineExpr>()
             : formulas->getElements(formula).front().indices) {
      WalkResult result = index.walk([&](AffineExpr part) {
        auto binary = dyn_cast<AffineBinaryOpExpr>(part);
        auto loop = binary ? dyn_cast<AffineDimExpr>(binary.getLHS()) : nullptr;
        if (!loop || part.getKind() <= AffineExprKind::Mul ||
            loop.getPosition() >= outer.size())
          return WalkResult::advance();
        const Digit &digit = outer[loop.getPosition()];
        int64_t size = cast<AffineConstantExpr>(binary.getRHS()).getValue();
        if (ShapedType::isStatic(digit.size)
                ? digit.size % size != 0
                : !getLoopSize(root, digit.loop)
                       .isMultipleOf(size * digit.stride))
          return WalkResult::advance();
        split(loop.getPosition(), size);
        return WalkResult::interrupt();
      });
      if (result.wasInterrupted())
        return true;
    }
  return false;
}

SmallVector<unsigned> AttentionFinder::getRows() {
  llvm::SmallBitVector batch =
      getLoops(*formulas, key) | getLoops(*formulas, value);
  return llvm::filter_to_vector(llvm::seq(getKeys()),
                                [&](unsigned loop) { return !batch[loop]; });
}

const char *AttentionFinder::findObstacle() {
  if (const char *obstacle = findAttentionObstacle(
          target, {query.getType(), key.getType(), value.getType()}, depth,
          root.getStaticLoopRanges()[features]))
    return obstacle;
  if (softmax.scores.getType().isF64() ||
      !getElementTypeOrSelf(root->getResult(0)).isF32())
    return "it is computed in f64";
  SetVector<Value> parts = formulas->listParts(weights);
  DenseSet<Value> dependent{product};
  for (auto &[fold, term] : softmax.folds) {
    if (!prover.isEqual(getLoopSize(fold.op, fold.loop),
                        getLoopSize(root, keys)))
      return "it uses only a part of each row";
    parts.insert_range(formulas->listParts(term));
  }

  // All that holds scores must be left without a use.
  DenseSet<Operation *> holders{root};
  for (Value part : llvm::make_filter_range(
           parts, [&](Value part) { return formulas->owns(part); })) {
    Operation *op = part.getDefiningOp();
    const Formulas::Element *leaf = formulas->getLeaf(part);
    bool isFold = leaf && llvm::any_of(softmax.folds, [&](auto &fold) {
                    return fold.first.op == leaf->tensor.getDefiningOp();
                  });
    if (!isFold && part != product &&
        llvm::none_of(op->getOperands(), [&](Value operand) {
          return dependent.contains(operand);
        }))
      continue;
    if (isa<arith::BitcastOp>(op))
      return "the bits of its scores are looked at";
    dependent.insert(part);
    for (const Formulas::Element &element : formulas->getElements(part))
      holders.insert(element.tensor.getDefiningOp());
  }
  for (Operation *holder : holders)
    for (Operation *user : holder->getUsers())
      if (holder != root && !isa<tensor::DimOp>(user) &&
          !holders.contains(root->getBlock()->findAncestorOpInBlock(*user)))
        return "its scores or weights have another use";
  return nullptr;
}

/// A result that is narrowed at once hides the last bits of the weights. Few
/// queries leave the matrix unit idle, so theirs keep all that it could show,
/// even where the program rounds them.
int64_t AttentionFinder::countNeededBits() {
  constexpr int64_t kGuardBits = 4, kFewQueries = 8;
  SmallVector<int64_t> rows = llvm::map_to_vector(
      getRows(), [&](unsigned loop) { return outer[loop].size; });
  bool areFew =
      llvm::all_of(
          rows, [](int64_t size) { return size > 0 && size <= kFewQueries; }) &&
      llvm::product_of(rows) <= kFewQueries;
  int64_t bits = 0;
  SmallVector<Operation *> users(root->getUsers());
  while (!users.empty()) {
    Operation *user = users.pop_back_val();
    Operation *step =
        isElementwise(user) && user->getNumOperands() == 2 &&
                user->getRegion(0).front().getOperations().size() <= 2
            ? &user->getRegion(0).front().front()
            : nullptr;
    if (isa<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(user) ||
        isa_and_present<linalg::YieldOp>(step))
      llvm::append_range(users, user->getUsers());
    else if (auto narrowing = dyn_cast_if_present<arith::TruncFOp>(step))
      bits = std::max<int64_t>(
          bits, cast<FloatType>(narrowing.getType()).getFPMantissaWidth() +
                    kGuardBits);
    else if (!isa<tensor::DimOp>(user))
      return softmax.bits;
  }
  return areFew ? bits : std::min(bits, softmax.bits);
}

static void markInner(Operation *op) {
  op->setDiscardableAttr(pcf_gpu::kInnerAttr, UnitAttr::get(op->getContext()));
}

static Value toF32(OpBuilder &body, Location loc, Value value) {
  return value.getType().isF32()
             ? value
             : arith::ExtFOp::create(body, loc, body.getF32Type(), value);
}

static Value buildFloat(OpBuilder &body, Location loc, double number) {
  return arith::ConstantOp::create(
      body, loc, body.getF32FloatAttr(static_cast<float>(number)));
}

/// The scores are `scale` times what it gives.
Operand AttentionFinder::buildScores(Space &space, double &scale) {
  auto loops = llvm::to_vector(llvm::seq(getKeys() + 1));
  Operand queries = space.buildOperand(query),
          factors = space.buildOperand(key);
  linalg::GenericOp op = space.buildOp(
      llvm::to_vector(llvm::seq(getDepth() + 1)), {queries, factors},
      space.buildFilled(loops, rewriter.getF32FloatAttr(0)),
      [&](OpBuilder &body, ValueRange elements) {
        Value first = toF32(body, loc, elements[0]),
              second = toF32(body, loc, elements[1]);
        return SmallVector<Value>{arith::AddFOp::create(
            body, loc, elements[2],
            arith::MulFOp::create(body, loc, first, second))};
      });
  markInner(op);
  Value scores = softmax.scores;
  scale = takeScale(scores, /*isRounding=*/true);
  if (scores == product) {
    scale *= productScale;
    return {op.getResult(0), loops};
  }
  op = space.buildMap(loops, rewriter.getF32Type(), scores,
                      [&](OpBuilder &body, ValueRange score) {
                        return toF32(body, loc, score.front());
                      },
                      product, {op.getResult(0), loops});
  if (productScale != 1) {
    Value bare = op.getBody()->getArgument(0);
    OpBuilder body = OpBuilder::atBlockBegin(op.getBody());
    auto scaled = arith::MulFOp::create(body, loc, bare,
                                        buildFloat(body, loc, productScale));
    bare.replaceAllUsesExcept(scaled, scaled);
  }
  markInner(op);
  return {op.getResult(0), loops};
}

static Operand buildLimit(Space &space, Location loc, ArrayRef<unsigned> loops,
                          const Limit &limit) {
  linalg::GenericOp op = space.buildMap(
      loops, IndexType::get(loc.getContext()), limit.symbols,
      [&](OpBuilder &body, ValueRange integers) {
        // Far past any row, and so that no sum of them overflows.
        constexpr int64_t kFar = int64_t{1} << 48;
        auto number = [&](int64_t value) -> Value {
          return arith::ConstantIndexOp::create(body, loc, value);
        };
        int64_t most = limit.needsSmallSymbols ? Limit::kSmallSymbol : kFar;
        SmallVector<Value> given, clamped;
        for (Value symbol : integers) {
          if (!symbol.getType().isIndex())
            symbol = arith::IndexCastOp::create(body, loc, body.getIndexType(),
                                                symbol);
          given.push_back(symbol);
          symbol = arith::MinSIOp::create(body, loc, symbol, number(most));
          clamped.push_back(
              arith::MaxSIOp::create(body, loc, symbol, number(-most)));
        }
        Value bound = space.buildIndex(body, loops, limit.bound, clamped);
        if (!limit.needsSmallSymbols)
          return bound;
        for (auto [symbol, small] : llvm::zip_equal(given, clamped)) {
          Value isSmall = arith::CmpIOp::create(
              body, loc, arith::CmpIPredicate::eq, symbol, small);
          bound = arith::SelectOp::create(body, loc, isSmall, bound,
                                          number(limit.isLower ? 0 : kFar));
        }
        return bound;
      });
  markInner(op);
  return {op.getResult(0), llvm::to_vector(loops)};
}

linalg::GenericOp AttentionFinder::buildRoot(Space &space) {
  SmallVector<Limit> limits =
      takeLimits(*formulas, softmax.scores, getKeys(), getRows());
  double scale = 1;
  SmallVector<Operand> inputs{buildScores(space, scale),
                              space.buildOperand(value)};
  auto loops = llvm::to_vector(llvm::seq(getKeys()));
  if (!limits.empty())
    inputs.push_back(
        buildLimit(space, loc, getKeys(),
                   {.bound = rewriter.getAffineDimExpr(getKeys())}));
  for (const Limit &limit : limits)
    inputs.push_back(buildLimit(space, loc, loops, limit));

  loops.push_back(getFeatures());
  SmallVector<Operand> inits;
  for (float start : {0.0F, std::numeric_limits<float>::lowest(), 0.0F})
    inits.push_back(space.buildFilled(loops, rewriter.getF32FloatAttr(start)));
  loops.push_back(getKeys());
  linalg::GenericOp online = space.buildOp(
      loops, inputs, inits, [&](OpBuilder &body, ValueRange elements) {
        Value score =
            arith::MulFOp::create(body, loc, elements[Attention::Scores],
                                  buildFloat(body, loc, scale));
        for (auto [index, limit] : llvm::enumerate(limits)) {
          Value isSeen =
              arith::CmpIOp::create(body, loc,
                                    limit.isLower ? arith::CmpIPredicate::sge
                                                  : arith::CmpIPredicate::slt,
                                    elements[Attention::KeyNumbers],
                                    elements[Attention::FirstLimit + index]);
          score = arith::SelectOp::create(body, loc, isSeen, score,
                                          buildFloat(body, loc, -INFINITY));
        }
        return mergeAttention(body, loc, elements.take_back(inits.size()),
                              {toF32(body, loc, elements[Attention::Values]),
                               score, buildFloat(body, loc, 1)});
      });
  online->setDiscardableAttr(
      pcf_gpu::kAttentionAttr,
      pcf_gpu::AttentionAttr::get(
          rewriter.getContext(),
          rewriter.getF32FloatAttr(static_cast<float>(scale)),
          countNeededBits(),
          llvm::count_if(limits, std::mem_fn(&Limit::isLower))));
  markRoot(online);
  return online;
}

Value AttentionFinder::buildResult(Space &space, linalg::GenericOp online,
                                   OpFoldResult keyCount) {
  auto loops = llvm::to_vector(llvm::seq(getKeys()));
  loops.push_back(getFeatures());
  SmallVector<unsigned> order;
  SmallVector<ReassociationIndices> groups;
  for (unsigned loop : getResultLoops(root)) {
    groups.emplace_back();
    for (unsigned own : loops)
      if (loop == (own == getFeatures() ? features : outer[own].loop)) {
        groups.back().push_back(std::ssize(order));
        order.push_back(own);
      }
  }
  Value result =
      space
          .buildOp(loops,
                   {{online.getResult(Attention::Sum), loops},
                    {online.getResult(Attention::RowSum), loops}},
                   space.buildEmpty(order, rewriter.getF32Type()),
                   [&](OpBuilder &body, ValueRange elements) {
                     Value total = elements[1];
                     Value isEmpty;
                     if (softmax.isGuarded)
                       isEmpty = arith::CmpFOp::create(
                           body, loc, arith::CmpFPredicate::OEQ, total,
                           buildFloat(body, loc, 0));
                     else if (auto count = dyn_cast<Value>(keyCount))
                       isEmpty = arith::CmpIOp::create(
                           body, loc, arith::CmpIPredicate::eq, count,
                           arith::ConstantIndexOp::create(body, loc, 0));
                     if (isEmpty)
                       total = arith::SelectOp::create(
                           body, loc, isEmpty, buildFloat(body, loc, 1), total);
                     return SmallVector<Value>{
                         arith::DivFOp::create(body, loc, elements[0], total)};
                   })
          .getResult(0);
  if (groups.size() != order.size())
    result = tensor::CollapseShapeOp::create(rewriter, loc, result, groups);
  result = castTensor(rewriter, loc, result, root->getResult(0).getType());
  Value init = root.getDpsInits().front();
  if (isZeroSplat(init))
    return result;
  return linalg::AddOp::create(rewriter, loc, {init, result},
                               buildEmptyLike(rewriter, loc, init))
      .getResult(0);
}

const char *AttentionFinder::run(Value weight, Value factor) {
  if (!findLoops(weight))
    return nullptr;
  // The first round finds the depth, and each further one follows a split.
  constexpr int kMaxRounds = 6;
  for (int round = 0;; ++round) {
    if (const char *obstacle = trace(weight, factor); !obstacle || *obstacle)
      return obstacle;
    if (!round || (round < kMaxRounds && splitForViews()))
      continue;
    if (!getRows().empty())
      break;
    split(outer.size() - 1, 1);
  }
  if (const char *obstacle = findObstacle())
    return obstacle;

  rewriter.setInsertionPoint(root);
  auto buildSize = [&](unsigned loop, int64_t stride) {
    return prover.build(rewriter, loc,
                        getLoopSize(root, loop).floorDiv(stride));
  };
  SmallVector<OpFoldResult> sizes;
  for (const Digit &digit : outer)
    sizes.push_back(ShapedType::isStatic(digit.size)
                        ? rewriter.getIndexAttr(digit.size)
                        : buildSize(digit.loop, digit.stride));
  sizes.append({buildSize(keys, 1), rewriter.getIndexAttr(depth),
                rewriter.getIndexAttr(root.getStaticLoopRanges()[features])});
  Space space(rewriter, loc, *formulas, sizes);
  rewriter.replaceOp(root,
                     buildResult(space, buildRoot(space), sizes[getKeys()]));
  return "";
}

void pcf::findAttention(RewriterBase &rewriter, Block &block,
                        const Target &target, Fusion &fusion) {
  for (linalg::LinalgOp op :
       llvm::to_vector(block.getOps<linalg::LinalgOp>())) {
    std::optional<std::array<Value, 2>> factors =
        op->getNumResults() == 1 && !isMarkedRoot(op) &&
                !op->hasAttr(pcf_gpu::kScaledAttr) && Contraction::match(op)
            ? matchProduct(op, 0)
            : std::nullopt;
    const char *outcome = nullptr;
    for (size_t side = 0; factors && !outcome && side < 2; ++side)
      outcome = AttentionFinder(rewriter, op, target)
                    .run((*factors)[side], (*factors)[1 - side]);
    if (outcome && *outcome)
      fusion.reasons[op].push_back(
          std::string("Its softmax is not online, as ") + outcome);
  }
}
