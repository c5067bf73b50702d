#include "Codegen/Form/Space.h"

#include "Numerics/Numerics.h"
#include "Support/IndexProver.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::pcf;

llvm::SmallBitVector pcf::getLoops(const Formulas &formulas, Value formula) {
  llvm::SmallBitVector loops(formulas.getRanges().size());
  auto add = [&](AffineExpr expr) {
    for (size_t loop : llvm::seq(loops.size()))
      if (expr.isFunctionOfDim(loop))
        loops.set(loop);
  };
  for (Value part : formulas.listParts(formula))
    if (AffineExpr index = formulas.getIndex(part))
      add(index);
    else if (const Formulas::Element *leaf = formulas.getLeaf(part))
      llvm::for_each(leaf->indices, add);
  return loops;
}

namespace {
/// An index that is a constant, plus some loops in row-major order.
struct Digits {
  AffineExpr offset;
  SmallVector<unsigned> loops;
};
} // namespace

static std::optional<Digits> findDigits(AffineExpr index,
                                        ArrayRef<int64_t> ranges) {
  Digits digits{index};
  for (int64_t stride = 1; !isa<AffineConstantExpr>(digits.offset);) {
    auto without = [&](unsigned loop) {
      return simplifyAffineExpr(
          digits.offset - getAffineDimExpr(loop, index.getContext()) * stride,
          ranges.size(), 0);
    };
    auto loops = llvm::seq<unsigned>(ranges.size());
    auto next = llvm::find_if(loops, [&](unsigned loop) {
      return stride > 0 && digits.offset.isFunctionOfDim(loop) &&
             !without(loop).isFunctionOfDim(loop);
    });
    if (next == loops.end())
      return std::nullopt;
    digits.offset = without(*next);
    digits.loops.insert(digits.loops.begin(), *next);
    stride *= std::max<int64_t>(ranges[*next], 0);
  }
  return digits;
}

SmallVector<const Formulas::Element *>
pcf::listOwnElements(const Formulas &formulas, Value formula) {
  llvm::SmallBitVector others = getLoops(formulas, formula).flip();
  return llvm::filter_to_vector(
      llvm::make_pointer_range(formulas.getElements(formula)),
      [&](const Formulas::Element *element) {
        return llvm::none_of(element->indices, [&](AffineExpr index) {
          return llvm::any_of(others.set_bits(), [&](unsigned loop) {
            return index.isFunctionOfDim(loop);
          });
        });
      });
}

const Formulas::Element *pcf::findViewed(const Formulas &formulas,
                                         Value formula) {
  for (const Formulas::Element *element : listOwnElements(formulas, formula))
    if (DenseSet<unsigned> seen;
        llvm::all_of(element->indices, [&](AffineExpr index) {
          std::optional<Digits> digits =
              findDigits(index, formulas.getRanges());
          return digits && llvm::all_of(digits->loops, [&](unsigned loop) {
                   return seen.insert(loop).second;
                 });
        }))
      return element;
  return nullptr;
}

Space::Operand Space::buildEmpty(ArrayRef<unsigned> loops, Type element) {
  auto shape =
      llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; });
  return {tensor::EmptyOp::create(builder, loc, shape, element),
          llvm::to_vector(loops)};
}

Space::Operand Space::buildFilled(ArrayRef<unsigned> loops,
                                  TypedAttr constant) {
  Operand operand = buildEmpty(loops, constant.getType());
  Value scalar = arith::ConstantOp::create(builder, loc, constant);
  operand.tensor =
      linalg::FillOp::create(builder, loc, scalar, operand.tensor).getResult(0);
  return operand;
}

/// An expression of the space's loops, in those of an op that has only `loops`.
static AffineExpr rename(ArrayRef<unsigned> loops, AffineExpr expr) {
  DenseMap<AffineExpr, AffineExpr> renaming;
  for (auto [position, loop] : llvm::enumerate(loops))
    renaming[getAffineDimExpr(loop, expr.getContext())] =
        getAffineDimExpr(position, expr.getContext());
  return expr.replace(renaming);
}

static AffineMap getMap(MLIRContext *context, ArrayRef<unsigned> loops,
                        ArrayRef<AffineExpr> results) {
  return AffineMap::get(
      loops.size(), 0,
      llvm::map_to_vector(results,
                          [&](AffineExpr expr) { return rename(loops, expr); }),
      context);
}

linalg::GenericOp Space::buildOp(ArrayRef<unsigned> loops,
                                 ArrayRef<Operand> inputs,
                                 ArrayRef<Operand> inits, Body body) {
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const Operand &operand : llvm::concat<const Operand>(inputs, inits)) {
    tensors.push_back(operand.tensor);
    maps.push_back(
        getMap(builder.getContext(), loops,
               llvm::map_to_vector(operand.loops, [&](unsigned loop) {
                 return builder.getAffineDimExpr(loop);
               })));
  }
  auto kinds = llvm::map_to_vector(loops, [&](unsigned loop) {
    return llvm::is_contained(inits.front().loops, loop)
               ? utils::IteratorType::parallel
               : utils::IteratorType::reduction;
  });
  ValueRange outs = ValueRange(tensors).take_back(inits.size());
  return linalg::GenericOp::create(
      builder, loc, outs.getTypes(),
      ValueRange(tensors).take_front(inputs.size()), outs, maps, kinds,
      [&](OpBuilder &inner, Location, ValueRange elements) {
        linalg::YieldOp::create(inner, loc, body(inner, elements));
      });
}

Space::Operand Space::buildOperand(Value formula) {
  const Formulas::Element *viewed = findViewed(formulas, formula);
  if (!viewed) {
    auto loops =
        llvm::to_vector_of<unsigned>(getLoops(formulas, formula).set_bits());
    auto elements = listOwnElements(formulas, formula);
    if (elements.empty())
      return {buildMap(
                  loops, formula.getType(), formula,
                  [](OpBuilder &, ValueRange values) { return values.front(); })
                  .getResult(0),
              loops};
    const Formulas::Element &element = *elements.back();
    // The loops that walk the last dimension come last.
    auto findLastUse = [&](unsigned loop) {
      return element.indices.rend() -
             llvm::find_if(
                 llvm::reverse(element.indices),
                 [&](AffineExpr index) { return index.isFunctionOfDim(loop); });
    };
    llvm::stable_sort(loops, [&](unsigned a, unsigned b) {
      return findLastUse(a) < findLastUse(b);
    });
    Operand copy = buildEmpty(loops, formula.getType());
    linalg::GenericOp op = buildOp(copy.loops, Operand{element.tensor}, copy,
                                   [](OpBuilder &, ValueRange elements) {
                                     return SmallVector{elements.front()};
                                   });
    op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(
        {getMap(builder.getContext(), copy.loops, element.indices),
         op.getIndexingMapsArray().back()}));
    return {op.getResult(0), copy.loops};
  }

  Operand view{viewed->tensor};
  IndexProver prover(builder.getContext());
  SmallVector<OpFoldResult> offsets, lengths, expanded;
  SmallVector<int64_t> kept;
  SmallVector<ReassociationIndices> groups;
  bool isWhole = true;
  for (auto [dim, index] : llvm::enumerate(viewed->indices)) {
    Digits digits = findDigits(index, formulas.getRanges()).value_or(Digits());
    AffineExpr length = builder.getAffineConstantExpr(1);
    for (unsigned loop : digits.loops) {
      length = length * prover.expand(sizes[loop]);
      if (loop == digits.loops.front())
        groups.emplace_back();
      groups.back().push_back(std::ssize(view.loops));
      view.loops.push_back(loop);
      expanded.push_back(sizes[loop]);
    }
    offsets.push_back(prover.build(builder, loc, digits.offset));
    lengths.push_back(prover.build(builder, loc, length));
    if (!digits.loops.empty())
      kept.push_back(
          getConstantIntValue(lengths.back()).value_or(ShapedType::kDynamic));
    isWhole &= !digits.loops.empty() &&
               prover.isEqual(length, prover.getSize(view.tensor, dim));
  }
  auto type = RankedTensorType::get(kept, formula.getType());
  if (!isWhole || type != view.tensor.getType())
    view.tensor = tensor::ExtractSliceOp::create(
        builder, loc, type, view.tensor, offsets, lengths,
        SmallVector<OpFoldResult>(offsets.size(), builder.getIndexAttr(1)));
  if (groups.size() != view.loops.size())
    view.tensor = tensor::ExpandShapeOp::create(
        builder, loc, type.clone(decomposeMixedValues(expanded).first),
        view.tensor, groups, expanded);
  return view;
}

/// `op` with f32 in the place of each 16-bit float.
static Value buildWide(OpBuilder &builder, Operation *op,
                       const IRMapping &mapping) {
  auto widen = [&](Type type) {
    return type.isFloat(16) ? builder.getF32Type() : type;
  };
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    operand = mapping.lookupOrDefault(operand);
    return convertFloat(builder, op->getLoc(), operand,
                        widen(operand.getType()));
  });
  Type type = op->getResult(0).getType();
  if (isa<arith::ExtFOp, arith::TruncFOp>(op))
    return convertFloat(builder, op->getLoc(), operands.front(), widen(type));
  Operation *wide = builder.clone(*op);
  wide->setOperands(operands);
  wide->getResult(0).setType(widen(type));
  // The program would have rounded it.
  if (type.isFloat(16) && isa<math::MathDialect>(op->getDialect()))
    pcf_gpu::setNumber(wide, pcf_gpu::kPrecisionAttr,
                       cast<FloatType>(type).getFPMantissaWidth() - 1);
  return wide->getResult(0);
}

linalg::GenericOp
Space::buildMap(ArrayRef<unsigned> loops, Type element, ArrayRef<Value> roots,
                function_ref<Value(OpBuilder &, ValueRange)> finish, Value wide,
                const Operand &source) {
  SetVector<Value> parts;
  for (Value root : roots)
    parts.insert_range(formulas.listParts(root));
  DenseSet<Value> isWide{wide}, isFromMemory;
  for (Value part : llvm::make_filter_range(
           parts, [&](Value part) { return formulas.owns(part); })) {
    if (formulas.getLeaf(part))
      isFromMemory.insert(part);
    for (Value operand : part.getDefiningOp()->getOperands())
      for (DenseSet<Value> *set : {&isWide, &isFromMemory})
        if (set->contains(operand))
          set->insert(part);
  }

  // What else comes from memory stays a tensor, which may be stored or fused.
  SmallVector<Value> read;
  SmallVector<Operand> inputs;
  if (wide) {
    read.push_back(wide);
    inputs.push_back(source);
  }
  DenseSet<Value> needed(roots.begin(), roots.end());
  SmallVector<Value> computed;
  for (Value part : llvm::reverse(parts)) {
    if (!needed.contains(part) || !formulas.owns(part) || part == wide)
      continue;
    if (!isWide.contains(part) && isFromMemory.contains(part) &&
        !listOwnElements(formulas, part).empty()) {
      read.push_back(part);
      inputs.push_back(buildOperand(part));
      continue;
    }
    computed.push_back(part);
    needed.insert_range(part.getDefiningOp()->getOperands());
  }

  return buildOp(
      loops, inputs, buildEmpty(loops, element),
      [&](OpBuilder &body, ValueRange elements) {
        IRMapping mapping;
        mapping.map(read, elements);
        for (Value part : llvm::reverse(computed))
          if (AffineExpr index = formulas.getIndex(part))
            mapping.map(part, buildIndex(body, loops, index));
          else if (isWide.contains(part))
            mapping.map(part, buildWide(body, part.getDefiningOp(), mapping));
          else
            body.clone(*part.getDefiningOp(), mapping);
        return SmallVector{
            finish(body, llvm::map_to_vector(roots, [&](Value root) {
                     return mapping.lookupOrDefault(root);
                   }))};
      });
}

Value Space::buildIndex(OpBuilder &body, ArrayRef<unsigned> loops,
                        AffineExpr index, ValueRange symbols) {
  auto operands =
      llvm::map_to_vector(llvm::seq(loops.size()), [&](size_t loop) -> Value {
        return linalg::IndexOp::create(body, loc, loop);
      });
  llvm::append_range(operands, symbols);
  return affine::AffineApplyOp::create(
      body, loc,
      AffineMap::get(loops.size(), symbols.size(), rename(loops, index)),
      operands);
}
