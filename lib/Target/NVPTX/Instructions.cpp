// In `mma.sync`, our lhs is the operand B, of 8 rows. Our rhs is A, whose 16
// rows are two fragments.

#include "Target/NVPTX/NVPTX.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::nvptx;

#include "Target/NVPTX/NVPTXDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "Target/NVPTX/NVPTXAttrs.cpp.inc"

namespace {
struct Mma {
  Type input, sum;
  /// How the name of the intrinsic ends.
  StringRef suffix;
  int64_t depth;
  /// The type that the intrinsic wants for a register of an operand.
  Type word;
};
} // namespace

/// f16 precedes bf16 because narrower types take fewer instructions to become
/// it.
///
/// f64 has no row. Where a loop ends and begins with products into one sum,
/// the code from ptxas 13.0 does not wait for the first, and an H100 loses it.
static std::array<Mma, 3> getTable(MLIRContext *context) {
  Builder types(context);
  Type i32 = types.getI32Type(), f16 = types.getF16Type(),
       f32 = types.getF32Type();
  return {{{types.getI8Type(), i32, "s8", 32, i32},
           {f16, f32, "f32.f32", 16, VectorType::get(2, f16)},
           {types.getBF16Type(), f32, "bf16", 16, i32}}};
}

static std::optional<Mma> findRow(Type input) {
  for (const Mma &row : getTable(input.getContext()))
    if (row.input == input)
      return row;
  return std::nullopt;
}

SmallVector<pcf_gpu::InstructionAttrInterface>
nvptx::getInstructions(MLIRContext *context) {
  SmallVector<pcf_gpu::InstructionAttrInterface> instructions;
  for (const Mma &row : getTable(context))
    instructions.push_back(MmaAttr::get(context, row.input));
  std::array<Type, 2> formats{Float8E4M3FNType::get(context),
                              Float8E5M2Type::get(context)};
  for (Type lhs : formats)
    for (Type rhs : formats)
      instructions.push_back(
          WgmmaAttr::get(context, lhs, lhs == rhs ? Type() : rhs));
  for (const Mma &row : getTable(context))
    instructions.push_back(WgmmaAttr::get(context, row.input, Type()));
  instructions.push_back(FmaAttr::get(context, Float32Type::get(context)));
  instructions.push_back(FmaAttr::get(context, Float64Type::get(context)));
  return instructions;
}

pcf_gpu::Instruction MmaAttr::describe() const {
  Mma row = *findRow(getElement());
  AffineExpr lane, element;
  bindDims(getContext(), lane, element);
  AffineExpr quad = lane.floorDiv(4), inQuad = lane % 4;
  pcf_gpu::Instruction::Operand operand{
      row.input,
      8,
      {{kLanes}, AffineMap::get(1, 0, {quad, inQuad}, getContext())}};
  return {.lhs = operand,
          .rhs = operand,
          .accType = row.sum,
          .depth = row.depth,
          .parts = 4,
          .result = {{kLanes, 2},
                     AffineMap::get(2, 0, {inQuad * 2 + element, quad},
                                    getContext())},
          .maxRun = row.depth / 8,
          .maxRoundDepth = row.depth,
          .rhsFragments = 2};
}

Value MmaAttr::build(OpBuilder &builder, Location loc, Value lhs, Value rhs,
                     Value acc) const {
  Mma row = *findRow(getElement());
  auto getWords = [&](Value vector, ArrayRef<int64_t> order) {
    Value words = builder.createOrFold<vector::BitCastOp>(
        loc, VectorType::get(std::ssize(order), builder.getI32Type()), vector);
    return llvm::map_to_vector(order, [&](int64_t index) {
      return builder.createOrFold<LLVM::BitcastOp>(
          loc, row.word, vector::ExtractOp::create(builder, loc, words, index));
    });
  };
  SmallVector<Value> operands = getWords(rhs, {0, 2, 1, 3});
  operands.append(getWords(lhs, {0, 1}));
  SmallVector<Value> sums =
      vector::ToElementsOp::create(builder, loc, acc).getResults();
  operands.append(sums);
  Value product =
      LLVM::CallIntrinsicOp::create(
          builder, loc,
          LLVM::LLVMStructType::getLiteral(getContext(),
                                           SmallVector<Type>(4, row.sum)),
          builder.getStringAttr("llvm.nvvm.mma.m16n8k" + Twine(row.depth) +
                                ".row.col." + row.suffix),
          operands)
          .getResult(0);
  for (auto [index, sum] : llvm::enumerate(sums))
    sum = LLVM::ExtractValueOp::create(builder, loc, product,
                                       static_cast<int64_t>(index));
  return vector::FromElementsOp::create(builder, loc, acc.getType(), sums);
}

LogicalResult MmaAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                              Type element) {
  if (!findRow(element))
    return emitError() << "no mma.sync multiplies " << element
                       << "; choose i8, bf16 or f16";
  return success();
}

/// Each of its four waves has the sums that it would have of `mma.sync`.
pcf_gpu::Instruction WgmmaAttr::describe() const {
  pcf_gpu::Instruction instruction =
      MmaAttr::get(getContext(), getElement().isFloat(8)
                                     ? IntegerType::get(getContext(), 8)
                                     : getElement())
          .describe();
  // Its sums of fp8 keep 14 bits.
  if (getElement().isFloat(8)) {
    instruction.lhs.type = getElement();
    instruction.rhs.type = getOther() ? getOther() : getElement();
    instruction.accType = Float32Type::get(getContext());
    instruction.maxSumDepth = 128;
  }
  instruction.groupWaves = 4;
  instruction.lhsGranule = getElement().isInteger() ? 2 : 1;
  instruction.maxLhsFragments = 32;
  return instruction;
}

Value WgmmaAttr::build(OpBuilder &, Location, Value, Value, Value) const {
  llvm_unreachable("pcf_gpu.mma refuses it");
}

LogicalResult WgmmaAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                Type element, Type other) {
  auto isFp8 = llvm::IsaPred<Float8E4M3FNType, Float8E5M2Type>;
  if (!findRow(element) && !isFp8(element))
    return emitError() << "no wgmma multiplies " << element
                       << "; choose f8E4M3FN, f8E5M2, i8, bf16 or f16";
  if (other && (other == element || !isFp8(element) || !isFp8(other)))
    return emitError() << "only the two kinds of fp8 mix; name one type";
  return success();
}

pcf_gpu::Instruction FmaAttr::describe() const {
  MLIRContext *context = getContext();
  Type type = getElement();
  int64_t depth = type.isF64() ? 2 : 4;
  AffineExpr lane = getAffineDimExpr(0, context), whole = lane * 0;
  return {
      .lhs = {type,
              8,
              {{kLanes}, AffineMap::get(1, 0, {lane % 8, whole}, context)}},
      .rhs = {type,
              4,
              {{kLanes},
               AffineMap::get(1, 0, {lane.floorDiv(8), whole}, context)}},
      .accType = type,
      .depth = depth,
      .parts = 1,
      .result = {{kLanes, 1},
                 AffineMap::get(2, 0, {lane % 8, lane.floorDiv(8)}, context)},
      .maxRun = depth,
      .maxRoundDepth = depth,
      .usesMatrixUnit = false};
}

Value FmaAttr::build(OpBuilder &builder, Location loc, Value lhs, Value rhs,
                     Value acc) const {
  auto extract = [&](Value vector, int64_t index) {
    return builder.createOrFold<vector::ExtractOp>(loc, vector, index);
  };
  Value sum = extract(acc, 0);
  for (int64_t k :
       llvm::seq(cast<VectorType>(lhs.getType()).getNumElements())) {
    Value factor = extract(lhs, k);
    sum = LLVM::FMAOp::create(builder, loc, factor, extract(rhs, k), sum);
  }
  return vector::BroadcastOp::create(builder, loc, acc.getType(), sum);
}

LogicalResult FmaAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                              Type element) {
  if (!element.isF32() && !element.isF64())
    return emitError() << "FMAs stand in for f32 and f64, but not for "
                       << element;
  return success();
}

void PCFNVPTXDialect::initialize() {
  addAttributes<FmaAttr, MmaAttr, WgmmaAttr>();
}
