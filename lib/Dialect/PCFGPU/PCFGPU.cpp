#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pcf_gpu;

#include "pcf/Dialect/PCFGPU/PCFGPUDialect.cpp.inc"
#include "pcf/Dialect/PCFGPU/PCFGPUEnums.cpp.inc"
#include "pcf/Dialect/PCFGPU/PCFGPUInterfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "pcf/Dialect/PCFGPU/PCFGPUAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "pcf/Dialect/PCFGPU/PCFGPUOps.cpp.inc"

namespace {
struct Inliner final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void PCFGPUDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "pcf/Dialect/PCFGPU/PCFGPUAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "pcf/Dialect/PCFGPU/PCFGPUOps.cpp.inc"
      >();
  addInterfaces<Inliner>();
}

PlanAttr pcf_gpu::getPlan(Operation *op) {
  return op->getAttrOfType<PlanAttr>(
      PCFGPUDialect::PlanAttrHelper::getNameStr());
}

void pcf_gpu::setPlan(Operation *op, PlanAttr plan) {
  op->setDiscardableAttr(PCFGPUDialect::PlanAttrHelper::getNameStr(), plan);
}

std::optional<int64_t> pcf_gpu::getNumber(Operation *op, StringRef name) {
  auto number = op->getAttrOfType<IntegerAttr>(name);
  return number ? number.getValue().trySExtValue() : std::nullopt;
}

void pcf_gpu::setNumber(Operation *op, StringRef name, int64_t number) {
  op->setDiscardableAttr(name,
                         Builder(op->getContext()).getI64IntegerAttr(number));
}

LayoutAttr pcf_gpu::getLayout(Operation *op) {
  return op->getAttrOfType<LayoutAttr>(
      PCFGPUDialect::LayoutAttrHelper::getNameStr());
}

void pcf_gpu::setLayout(Operation *op, LayoutAttr layout) {
  op->setDiscardableAttr(PCFGPUDialect::LayoutAttrHelper::getNameStr(), layout);
}

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  pcf::Layout layout;
  SMLoc start = parser.getCurrentLocation();
  if (parser.parseLess() ||
      parser.parseDimensionList(layout.domain, /*allowDynamic=*/false,
                                /*withTrailingX=*/false) ||
      parser.parseComma() || parser.parseAffineMap(layout.map))
    return {};
  if (succeeded(parser.parseOptionalComma()) &&
      (parser.parseKeyword("swizzle") ||
       parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
         return parser.parseInteger(layout.swizzle.emplace_back());
       })))
    return {};
  if (parser.parseGreater())
    return {};
  return parser.getChecked<LayoutAttr>(start, parser.getContext(), layout);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  pcf::Layout layout = getValue();
  printer << '<';
  printer.printDimensionList(layout.domain);
  printer << ", " << layout.map;
  if (!layout.swizzle.empty())
    printer << ", swizzle [" << ArrayRef(layout.swizzle) << ']';
  printer << '>';
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): TableGen declares it.
LogicalResult LayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 pcf::Layout layout) {
  constexpr int64_t kMaxPoints = 1 << 24;
  if (layout.map.getNumDims() != layout.domain.size() ||
      layout.map.getNumSymbols() || !layout.map.getNumResults())
    return emitError() << "a layout's map needs a dimension for each size, no "
                          "symbols, and a result";
  int64_t points = 1;
  for (int64_t size : layout.domain) {
    if (size < 1 || size > kMaxPoints / points)
      return emitError() << "a layout has 1 to " << kMaxPoints << " points";
    points *= size;
  }
  for (auto [bit, flipped] : llvm::enumerate(layout.swizzle))
    if (bit >= 32 || flipped < 0 || flipped >> bit)
      return emitError() << "entry " << bit
                         << " of the swizzle may flip only lower bits";
  return success();
}

static LogicalResult verifyPermutation(Operation *op,
                                       const pcf::Layout &layout) {
  int64_t size = layout.getSize();
  BitVector taken(size);
  SmallVector<int64_t> point(layout.domain.size(), 0);
  for (int64_t count = 0; count < size; ++count) {
    int64_t offset =
        layout.applySwizzle(pcf::evaluate(layout.map.getResult(0), point));
    if (offset < 0 || offset >= size || taken[offset])
      return op->emitError()
             << "the layout puts an element at offset " << offset
             << ", which is taken or outside the " << size << " of the buffer";
    taken.set(offset);
    for (size_t dim : llvm::reverse(llvm::seq(point.size()))) {
      if (++point[dim] < layout.domain[dim])
        break;
      point[dim] = 0;
    }
  }
  return success();
}

LogicalResult
PCFGPUDialect::verifyOperationAttribute(Operation *op,
                                        NamedAttribute attribute) {
  StringRef name = attribute.getName();
  auto expect = [&](bool isValid, const char *what) -> LogicalResult {
    if (isValid)
      return success();
    return op->emitError() << "'" << name << "' must be " << what;
  };
  if (name == getPlanAttrHelper().getName())
    return expect(getPlan(op) && isa<linalg::LinalgOp>(op),
                  "a #pcf_gpu.plan on a linalg op");
  constexpr int64_t kMaxNumber = 1 << 20;
  if (int64_t number = getNumber(op, name).value_or(0);
      llvm::is_contained<StringRef>({kPartOfAttr, kJoinsAttr, kPrecisionAttr,
                                     kPairedRowsAttr, kBandAttr, kStagesAttr,
                                     kLongestLastAttr},
                                    name))
    return expect(number >= 1 && number <= kMaxNumber,
                  "an integer from 1 to 2^20");
  if (name == kNibblesAttr)
    return expect(getNumber(op, name) == 0 || getNumber(op, name) == 1,
                  "0 or 1");
  if (llvm::is_contained<StringRef>({kRecomputedAttr, kUnroundedAttr,
                                     kLastingAttr, kScaledAttr, kZeroedAttr},
                                    name))
    return expect(isa<UnitAttr>(attribute.getValue()), "without a value");
  if (name == kAttentionAttr)
    return expect(isa<AttentionAttr>(attribute.getValue()) &&
                      isa<linalg::LinalgOp>(op),
                  "a #pcf_gpu.attention on a linalg op");
  if (name == kInnerAttr)
    return expect(
        isa<UnitAttr, AffineMapAttr, PlanAttr>(attribute.getValue()) &&
            isa<linalg::LinalgOp>(op),
        "a map, a plan or without a value, on a linalg op");
  if (name == kRolesAttr)
    return expect(isa<RolesAttr>(attribute.getValue()), "a #pcf_gpu.roles");
  if (name == kScheduleAttr)
    return expect(isa<ScheduleAttr>(attribute.getValue()),
                  "a #pcf_gpu.schedule");
  if (attribute.getName() != getLayoutAttrHelper().getName())
    return op->emitError()
           << "'" << name
           << "' is no attribute of its dialect; mend its name, or remove it";
  LayoutAttr given = getLayout(op);
  if (!given)
    return op->emitError("'pcf_gpu.layout' must be a #pcf_gpu.layout");
  pcf::Layout layout = given.getValue();
  auto type = op->getNumResults() == 1
                  ? dyn_cast<ShapedType>(op->getResult(0).getType())
                  : ShapedType();
  if (!type || !type.hasRank() || layout.map.getNumResults() != 1 ||
      type.getShape().take_back(layout.domain.size()) !=
          ArrayRef(layout.domain))
    return op->emitError(
        "a buffer's layout must map its last dimensions to one offset");
  if (!permutations->contains(given) && failed(verifyPermutation(op, layout)))
    return failure();
  permutations->insert(given);
  return success();
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

LogicalResult StageOp::verifyRegions() {
  for (Operation &op : *getBody())
    if (auto write = dyn_cast<pcf::WriteSliceOp>(op);
        write ? write.getRef() != getTile()
              : !isMemoryEffectFree(&op) &&
                    !hasSingleEffect<MemoryEffects::Read>(&op))
      return op.emitOpError(
          "may not be in a pcf_gpu.stage, which only writes its own tile");
  return success();
}

Type Instruction::Operand::getHeldType() const {
  return type.isInteger(4) || type.isFloat(4)
             ? IntegerType::get(type.getContext(), 8)
             : type;
}

LogicalResult DecodeOp::verify() {
  Type code = getCode(), element = getType().getElementType();
  int64_t bits = code.isIntOrFloat() ? code.getIntOrFloatBitWidth() : 0;
  if (bits != 4 && bits != 8)
    return emitOpError("codes must have 4 or 8 bits");
  auto shape = llvm::to_vector(getBytes().getType().getShape());
  if (Type byte = getBytes().getType().getElementType();
      shape.back() % 4 || !(byte.isInteger(8) || byte.isFloat(8)))
    return emitOpError("rows must be whole words of bytes");
  shape.back() *= 8 / bits;
  if (getType().getShape() != ArrayRef(shape))
    return emitOpError("result must have an element for each code");
  auto zero = static_cast<int64_t>(getZero());
  bool holds =
      (element.isFloat(16) || (element.isFloat(8) && bits == 4)) && !zero;
  if (code.isInteger())
    holds = std::abs(zero - (getIsUnsigned() ? 1 << (bits - 1) : 0)) <=
                1 << (bits - 1) &&
            (element.isFloat(16) || (element.isInteger(8) && bits == 4));
  if (!holds)
    return emitOpError("result must be a wider float of at most 16 bits, or i8 "
                       "for i4, and a zero "
                       "point within the range of integer codes");
  return success();
}

LogicalResult MmaOp::verify() {
  Instruction instruction = getInstruction().describe();
  if (instruction.readsShared())
    return emitOpError(
        "instruction reads shared memory; use pcf_gpu.mma_shared");
  VectorType lhs = getLhs().getType(), rhs = getRhs().getType();
  if (lhs.getElementType() != instruction.lhs.getHeldType() ||
      rhs.getElementType() != instruction.rhs.getHeldType())
    return emitOpError() << "instruction multiplies "
                         << instruction.lhs.getHeldType() << " by "
                         << instruction.rhs.getHeldType();
  int64_t depth = instruction.getOperandElements();
  if (rhs.getDimSize(0) % instruction.rhsFragments)
    return emitOpError() << "instruction takes " << instruction.rhsFragments
                         << " fragments of rhs at once";
  auto countElements = [](VectorType held,
                          const Instruction::Operand &operand) {
    return llvm::product_of(held.getShape().drop_front()) *
           (operand.type == held.getElementType() ? 1 : 2);
  };
  int64_t elements = countElements(lhs, instruction.lhs);
  if (elements != countElements(rhs, instruction.rhs) || elements % depth)
    return emitOpError() << "operands need the same depth, a multiple of "
                         << depth;
  for (auto [scales, operand] :
       {std::pair(getLhsScales(), lhs), std::pair(getRhsScales(), rhs)})
    if (scales && (!instruction.scaledDepth ||
                   scales.getType().getShape() !=
                       ArrayRef{operand.getDimSize(0), elements / depth}))
      return emitOpError("scales need an instruction that takes them, and a "
                         "byte for each fragment and instruction");
  auto expected = VectorType::get(
      {lhs.getDimSize(0), rhs.getDimSize(0), instruction.getResultElements()},
      instruction.accType);
  if (getAcc().getType() != expected)
    return emitOpError() << "accumulator must be " << expected;
  if ((getLhsUnsigned() || getRhsUnsigned()) &&
      !instruction.accType.isInteger())
    return emitOpError("only integers can be unsigned");
  return success();
}

static LogicalResult verifyAccess(Operation *op, MemRefType buffer,
                                  VectorType moved, uint32_t alignment) {
  Type element = moved.getElementType();
  if (element != Instruction::Operand{buffer.getElementType()}.getHeldType())
    return op->emitOpError(
        "must move the buffer's elements, or i8 for those of 4 bits");
  int64_t bytes = moved.getNumElements() *
                  (element.isIndex()
                       ? 8
                       : llvm::divideCeil(element.getIntOrFloatBitWidth(), 8));
  if (bytes > 4 && bytes % 4)
    return op->emitOpError()
           << "moves " << bytes << " bytes; move up to 4, or a multiple of 4";
  if (!llvm::isPowerOf2_32(alignment))
    return op->emitOpError("needs an alignment that is a power of two");
  return success();
}

LogicalResult LoadOp::verify() {
  if ((getTransposed() || getSpread()) &&
      !getBuffer().getType().getMemorySpace())
    return emitOpError("can be transposed or spread only from shared memory");
  return verifyAccess(*this, getBuffer().getType(), getType(), getAlignment());
}

LogicalResult StoreOp::verify() {
  return verifyAccess(*this, getBuffer().getType(), getValue().getType(),
                      getAlignment());
}
