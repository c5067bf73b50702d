#include "Target/AMDGPU/AMDGPU.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::amd;

#include "Target/AMDGPU/AMDGPUDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "Target/AMDGPU/AMDGPUAttrs.cpp.inc"

namespace {
/// `Fp8` and `Fp8Fnuz` stand for both formats of a family, in any pairing.
enum class Input : uint8_t { I8, Fp8, Fp8Fnuz, BF16, F16, F32, F64 };

/// How the ROCDL op takes an operand.
enum class Packing : uint8_t { AsIs, Shorts, Integer, Words };

struct Mfma {
  Input input;
  int64_t depth;
  /// The op's name after `rocdl.mfma.`. A final dot is followed by the formats.
  llvm::StringLiteral name;
  Packing packing;
  /// On gfx90a, gfx942 and gfx950; zero where the instruction does not exist.
  std::array<int64_t, 3> cycles;
};
} // namespace

// Only the 16x16 forms: the 32x32 ones are no faster and draw more power. bf16
// precedes f16 because it holds every fp8 as a normal number.
constexpr int64_t kSide = 16;
constexpr Mfma kMfmas[] = {
    {Input::I8, 64, "i32.16x16x64.i8", Packing::Words, {0, 0, 16}},
    {Input::I8, 32, "i32.16x16x32.i8", Packing::Integer, {0, 16, 16}},
    {Input::I8, 16, "i32.16x16x16i8", Packing::Integer, {32, 0, 0}},
    {Input::Fp8, 128, "scale.f32.16x16x128.f8f6f4", Packing::Words, {0, 0, 32}},
    {Input::Fp8, 32, "f32.16x16x32.", Packing::Integer, {0, 0, 16}},
    {Input::Fp8Fnuz, 32, "f32.16x16x32.", Packing::Integer, {0, 16, 0}},
    {Input::BF16, 32, "f32.16x16x32.bf16", Packing::AsIs, {0, 0, 16}},
    {Input::BF16, 16, "f32.16x16x16bf16.1k", Packing::Shorts, {32, 16, 16}},
    {Input::F16, 32, "f32.16x16x32.f16", Packing::AsIs, {0, 0, 16}},
    {Input::F16, 16, "f32.16x16x16f16", Packing::AsIs, {32, 16, 16}},
    {Input::F32, 4, "f32.16x16x4f32", Packing::AsIs, {32, 32, 32}},
    {Input::F64, 4, "f64.16x16x4f64", Packing::AsIs, {32, 32, 64}},
};

static SmallVector<Type> getTypes(MLIRContext *context, Input input) {
  switch (input) {
  case Input::I8:
    return {IntegerType::get(context, 8)};
  case Input::Fp8:
    return {Float8E4M3FNType::get(context), Float8E5M2Type::get(context)};
  case Input::Fp8Fnuz:
    return {Float8E4M3FNUZType::get(context), Float8E5M2FNUZType::get(context)};
  case Input::BF16:
    return {BFloat16Type::get(context)};
  case Input::F16:
    return {Float16Type::get(context)};
  case Input::F32:
    return {Float32Type::get(context)};
  case Input::F64:
    return {Float64Type::get(context)};
  }
  llvm_unreachable("all inputs are handled");
}

static const Mfma *findRow(int64_t depth, Type lhs, Type rhs) {
  const Mfma *row = llvm::find_if(kMfmas, [&](const Mfma &mfma) {
    SmallVector<Type> types = getTypes(lhs.getContext(), mfma.input);
    return mfma.depth == depth && llvm::is_contained(types, lhs) &&
           llvm::is_contained(types, rhs);
  });
  return row == std::end(kMfmas) ? nullptr : row;
}

static int64_t getCycles(const Mfma &row, Generation generation) {
  return row.cycles[static_cast<size_t>(generation)];
}

/// The code by which the scaled instruction knows a type.
static std::optional<int64_t> getFormat(Type type) {
  return TypeSwitch<Type, std::optional<int64_t>>(type)
      .Case([](Float8E4M3FNType) { return 0; })
      .Case([](Float8E5M2Type) { return 1; })
      .Case([](Float4E2M1FNType) { return 4; })
      .Default(std::nullopt);
}

SmallVector<pcf_gpu::InstructionAttrInterface>
amd::getInstructions(MLIRContext *context, Generation generation) {
  SmallVector<pcf_gpu::InstructionAttrInterface> instructions;
  SmallVector<Type> formats{Float4E2M1FNType::get(context)};
  formats.append(getTypes(context, Input::Fp8));
  for (Type lhs : formats)
    for (Type rhs : formats)
      if (generation == Generation::Gfx950)
        instructions.push_back(ScaledMfmaAttr::get(context, lhs, rhs));
  for (const Mfma &row : kMfmas)
    for (Type lhs : getTypes(context, row.input))
      for (Type rhs : getTypes(context, row.input))
        if (::getCycles(row, generation))
          instructions.push_back(MfmaAttr::get(context, row.depth, lhs, rhs));
  return instructions;
}

int64_t amd::getCycles(pcf_gpu::InstructionAttrInterface instruction,
                       Generation generation) {
  if (auto scaled = dyn_cast<ScaledMfmaAttr>(instruction))
    return scaled.getLhs().isFloat(4) && scaled.getRhs().isFloat(4) ? 16 : 32;
  auto plain = cast<MfmaAttr>(instruction);
  return ::getCycles(*findRow(plain.getDepth(), plain.getLhs(), plain.getRhs()),
                     generation);
}

static pcf_gpu::Instruction describe(int64_t depth, Type lhs, Type rhs) {
  MLIRContext *context = lhs.getContext();
  AffineExpr lane, element;
  bindDims(context, lane, element);
  AffineExpr group = lane.floorDiv(kSide), inGroup = lane % kSide;
  Type sum = Float32Type::get(context);
  if (lhs.isInteger() || lhs.isF64())
    sum = lhs.isF64() ? lhs : IntegerType::get(context, 32);
  AffineExpr row = sum.isF64() ? element * 4 + group : group * 4 + element;
  Layout operand{{kLanes}, AffineMap::get(1, 0, {inGroup, group}, context)};
  return {
      .lhs = {lhs, kSide, operand},
      .rhs = {rhs, kSide, operand},
      .accType = sum,
      .depth = depth,
      .parts = kLanes / kSide,
      .result = {{kLanes, 4}, AffineMap::get(2, 0, {row, inGroup}, context)}};
}

pcf_gpu::Instruction MfmaAttr::describe() const {
  return ::describe(getDepth(), getLhs(), getRhs());
}

pcf_gpu::Instruction ScaledMfmaAttr::describe() const {
  pcf_gpu::Instruction instruction = ::describe(128, getLhs(), getRhs());
  instruction.scaledDepth = 32;
  return instruction;
}

static Value pack(OpBuilder &builder, Location loc, Value operand,
                  Packing packing) {
  auto type = cast<VectorType>(operand.getType());
  int64_t bits = type.getNumElements() * type.getElementTypeBitWidth();
  if (packing != Packing::AsIs) {
    int64_t width = bits;
    if (packing != Packing::Integer)
      width = packing == Packing::Words ? 32 : 16;
    type = VectorType::get(bits / width, builder.getIntegerType(width));
    operand = vector::BitCastOp::create(builder, loc, type, operand);
  }
  return type.getNumElements() == 1
             ? vector::ExtractOp::create(builder, loc, operand, 0)
             : operand;
}

Value MfmaAttr::build(OpBuilder &builder, Location loc, Value lhs, Value rhs,
                      Value acc) const {
  const Mfma &row = *findRow(getDepth(), getLhs(), getRhs());
  auto isE5M2 = llvm::IsaPred<Float8E5M2Type, Float8E5M2FNUZType>;
  std::string name = ("rocdl.mfma." + row.name).str();
  if (row.name.ends_with("."))
    name += std::string(isE5M2(getLhs()) ? "bf8" : "fp8") +
            (isE5M2(getRhs()) ? ".bf8" : ".fp8");
  // Zeros turn broadcasts off, and select the unscaled form of f8f6f4.
  SmallVector<int64_t> controls(3, 0);
  if (row.name.ends_with("f8f6f4"))
    controls = {isE5M2(getLhs()), isE5M2(getRhs()), 0, 0, 0, 0};
  SmallVector<Value> operands{pack(builder, loc, lhs, row.packing),
                              pack(builder, loc, rhs, row.packing), acc};
  for (int64_t control : controls)
    operands.push_back(arith::ConstantIntOp::create(builder, loc, control, 32));
  return builder
      .create(loc, builder.getStringAttr(name), operands, acc.getType())
      ->getResult(0);
}

Value ScaledMfmaAttr::build(OpBuilder &builder, Location loc, Value lhs,
                            Value rhs, Value acc) const {
  return buildScaled(builder, loc, lhs, rhs, acc, {{}, {}});
}

Value ScaledMfmaAttr::buildScaled(
    OpBuilder &builder, Location loc, Value lhs, Value rhs, Value acc,
    ArrayRef<pcf_gpu::Instruction::Scale> scales) const {
  auto integer = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, loc, value, 32);
  };
  SmallVector<Value> operands{pack(builder, loc, lhs, Packing::Words),
                              pack(builder, loc, rhs, Packing::Words), acc,
                              integer(getFormat(getLhs()).value_or(0)),
                              integer(getFormat(getRhs()).value_or(0))};
  // Two scales that are constant zeros select the form without any.
  int64_t one = scales[0].word || scales[1].word ? 127 : 0;
  for (auto [word, byte] : scales)
    operands.append({integer(byte), word ? word : integer(one)});
  return builder
      .create(loc,
              builder.getStringAttr("rocdl.mfma.scale.f32.16x16x128.f8f6f4"),
              operands, acc.getType())
      ->getResult(0);
}

LogicalResult
ScaledMfmaAttr::verify(function_ref<InFlightDiagnostic()> emitError, Type lhs,
                       Type rhs) {
  if (!getFormat(lhs) || !getFormat(rhs))
    return emitError() << "no scaled MFMA multiplies " << lhs << " by " << rhs
                       << "; choose f4E2M1FN, f8E4M3FN or f8E5M2";
  return success();
}

LogicalResult MfmaAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               int64_t depth, Type lhs, Type rhs) {
  if (!findRow(depth, lhs, rhs))
    return emitError() << "no 16x16x" << depth << " MFMA multiplies " << lhs
                       << " by " << rhs;
  return success();
}

Attribute MfmaAttr::parse(AsmParser &parser, Type) {
  SMLoc start = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type lhs, rhs;
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false,
                                /*withTrailingX=*/false) ||
      parser.parseComma() || parser.parseType(lhs) || parser.parseComma() ||
      parser.parseType(rhs) || parser.parseGreater())
    return {};
  if (shape.size() != 3 || shape[0] != kSide || shape[1] != kSide) {
    parser.emitError(start, "expected a shape of 16x16xK");
    return {};
  }
  return parser.getChecked<MfmaAttr>(start, parser.getContext(), shape[2], lhs,
                                     rhs);
}

void MfmaAttr::print(AsmPrinter &printer) const {
  printer << "<16x16x" << getDepth() << ", " << getLhs() << ", " << getRhs()
          << '>';
}

void PCFAMDGPUDialect::initialize() {
  addAttributes<MfmaAttr, ScaledMfmaAttr>();
}
