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
