// Which of a target's instructions can take a contraction.

#include "Analysis/ElementTypes.h"
#include "Codegen/Plan/Matrix/MatrixShape.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/TensorViews.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Instruction;
using pcf_gpu::InstructionAttrInterface;

/// Whether the instruction's own scales, if it has any, are of use.
static bool suitsScales(const Problem &problem, const Contraction &contraction,
                        const Instruction &instruction) {
  int64_t stretch = problem.sizes[contraction.depth.back()];
  if (!instruction.scaledDepth)
    return !contraction.hasScales() ||
           instruction.depth <= std::max<int64_t>(stretch, 16);
  auto [row, column] = contraction.products.front();
  for (auto [factor, operand] :
       {std::pair(row, instruction.rhs), std::pair(column, instruction.lhs)})
    if (factor.offset || factor.zero ||
        (factor.scale && !isa<Float8E8M0FNUType>(getElementTypeOrSelf(
                             problem.root->getOperand(*factor.scale)))) ||
        (isPacked(operand.type) &&
         (factor.type != operand.type ||
          getInnermostLoop(problem.root,
                           problem.root.getDpsInputOperand(factor.input)) !=
              contraction.depth.back())))
      return false;
  return contraction.hasScales()
             ? stretch == instruction.scaledDepth
             : isPacked(instruction.lhs.type) || isPacked(instruction.rhs.type);
}

/// Whether the result is rounded enough to hide what short sums lose.
static bool hidesShortSums(linalg::LinalgOp root) {
  constexpr int64_t kBf16Bits = 8;
  return pcf_gpu::getNumber(root, pcf_gpu::kPrecisionAttr)
             .value_or(INT64_MAX) <= kBf16Bits;
}

/// The columns are the first operand, so that a lane ends with part of a row.
SmallVector<InstructionAttrInterface>
pcf::findInstructions(const Problem &problem, const Contraction &contraction,
                      bool readShared) {
  Contraction::Product product = contraction.products.front();
  Type sum = getElementTypeOrSelf(problem.root->getResult(0));
  return llvm::filter_to_vector(
      problem.target.getInstructions(sum.getContext()),
      [&](InstructionAttrInterface attr) {
        Instruction instruction = attr.describe();
        // The sums of a stretch become floats as they are scaled.
        bool holdsSums =
            (contraction.hasScales() && instruction.accType.isInteger()) ||
            (sum.isInteger() == instruction.accType.isInteger() &&
             Factor{0, sum}.fitsIn(instruction.accType));
        return instruction.readsShared() == readShared && holdsSums &&
               suitsScales(problem, contraction, instruction) &&
               (!instruction.maxSumDepth || problem.given.instruction ||
                hidesShortSums(problem.root)) &&
               product.column.fitsIn(instruction.lhs.type) &&
               product.row.fitsIn(instruction.rhs.type) &&
               (!problem.given.instruction ||
                problem.given.instruction == attr);
      });
}

static unsigned countBits(const Instruction &instruction) {
  return std::max(instruction.lhs.type.getIntOrFloatBitWidth(),
                  instruction.rhs.type.getIntOrFloatBitWidth());
}

/// The narrowest type that the elements of `tensor` have had on their way.
static Type findNarrowest(Value tensor) {
  constexpr int kMaxSteps = 32;
  Type narrowest = getElementTypeOrSelf(tensor);
  for (int step = 0; step < kMaxSteps; ++step) {
    tensor = stripViews(tensor);
    Operation *op = tensor.getDefiningOp();
    if (!isElementwise(op) &&
        !isa_and_present<tensor::ConcatOp, tensor::PadOp>(op))
      break;
    auto inputs = op->getOperands().drop_back(
        isElementwise(op) ? op->getNumResults() : 0);
    auto source = llvm::find_if(inputs, [&](Value input) {
      auto type = dyn_cast<RankedTensorType>(input.getType());
      return type &&
             type.getRank() == cast<ShapedType>(tensor.getType()).getRank() &&
             type.getElementType().isIntOrFloat() &&
             !type.getElementType().isInteger(1);
    });
    if (source == inputs.end())
      break;
    tensor = *source;
    if (Type type = getElementTypeOrSelf(tensor);
        type.getIntOrFloatBitWidth() < narrowest.getIntOrFloatBitWidth())
      narrowest = type;
  }
  return narrowest;
}

void pcf::warnOfWidening(linalg::LinalgOp root, const Target &target) {
  std::optional<Contraction> contraction = Contraction::match(root);
  if (!contraction || contraction->rows.empty() || contraction->columns.empty())
    return;
  auto [row, column] = contraction->products.front();
  Factor rows{row.input, findNarrowest(root->getOperand(row.input))},
      columns{column.input, findNarrowest(root->getOperand(column.input))};
  auto [least, needed] = std::minmax({rows.type.getIntOrFloatBitWidth(),
                                      columns.type.getIntOrFloatBitWidth()});
  if (least != 4 && least != 8)
    return;
  PlanOptions none;
  Problem problem{root, target, none, {}, getLoopBounds(root)};
  SmallVector<unsigned> widths;
  for (bool readShared : {false, true})
    for (InstructionAttrInterface instruction :
         findInstructions(problem, *contraction, readShared))
      widths.push_back(countBits(instruction.describe()));
  if (widths.empty() || std::ranges::min(widths) <= needed)
    return;

  InFlightDiagnostic warning = emitWarning(root.getLoc());
  warning << "this contraction of " << rows.type << " and " << columns.type
          << " takes an instruction for " << std::ranges::min(widths)
          << " bits: ";
  auto all = target.getInstructions(root.getContext());
  auto *narrow = llvm::find_if(
      all, [&, needed = needed](InstructionAttrInterface attribute) {
        Instruction instruction = attribute.describe();
        return countBits(instruction) <= needed &&
               columns.fitsIn(instruction.lhs.type) &&
               rows.fitsIn(instruction.rhs.type);
      });
  StringRef name = target.getChip().target;
  if (narrow == all.end())
    warning << name << " has no narrower one for them";
  else if (row.type != rows.type || column.type != columns.type)
    warning << "operand " << (row.type != rows.type ? row : column).input
            << " is widened first. Only scales and zero points that hold for "
               "16 or more of K move to the sums, if no digits are lost so, "
               "and none with --rounding=as-written";
  else if (narrow->describe().maxSumDepth && !hidesShortSums(root))
    warning << "the fp8 sums of " << name
            << " keep 14 bits, which only a result that is rounded to bf16 or "
               "less hides";
  else
    warning << "the narrower one of " << name
            << " cannot give such sums, or such scales";
}
