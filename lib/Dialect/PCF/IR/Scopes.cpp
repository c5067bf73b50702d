#include "pcf/Dialect/PCF/IR/PCF.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pcf;

#define GET_ATTRDEF_CLASSES
#include "pcf/Dialect/PCF/IR/PCFAttrs.cpp.inc"

void PCFDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "pcf/Dialect/PCF/IR/PCFAttrs.cpp.inc"
      >();
}

template <typename AllocOpType>
static Value allocate(OpBuilder &builder, Location loc, ShapedType type,
                      ValueRange dynamicSizes, DictionaryAttr attributes,
                      Attribute memorySpace = {}) {
  auto bufferType = MemRefType::get(type.getShape(), type.getElementType(),
                                    AffineMap(), memorySpace);
  auto alloc = AllocOpType::create(builder, loc, bufferType, dynamicSizes);
  if (attributes)
    alloc->setDiscardableAttrs(attributes);
  return alloc;
}

//===----------------------------------------------------------------------===//
// Workgroups
//===----------------------------------------------------------------------===//

std::optional<unsigned> WorkgroupScopeAttr::getDepth() const { return 0; }

OpFoldResult WorkgroupScopeAttr::buildWorkerId(OpBuilder &builder,
                                               Location loc) const {
  return gpu::BlockIdOp::create(builder, loc, gpu::Dimension::x).getResult();
}

OpFoldResult WorkgroupScopeAttr::buildWorkerCount(OpBuilder &builder,
                                                  Location loc) const {
  return gpu::GridDimOp::create(builder, loc, gpu::Dimension::x).getResult();
}

LogicalResult WorkgroupScopeAttr::buildBarrier(OpBuilder &, Location) const {
  return failure();
}

Value WorkgroupScopeAttr::buildAlloc(OpBuilder &builder, Location loc,
                                     ShapedType type, ValueRange dynamicSizes,
                                     DictionaryAttr attributes) const {
  return allocate<memref::AllocOp>(builder, loc, type, dynamicSizes,
                                   attributes);
}

//===----------------------------------------------------------------------===//
// Subgroups
//===----------------------------------------------------------------------===//

std::optional<unsigned> SubgroupScopeAttr::getDepth() const { return 1; }

OpFoldResult SubgroupScopeAttr::buildWorkerId(OpBuilder &builder,
                                              Location loc) const {
  return gpu::SubgroupIdOp::create(builder, loc, IntegerAttr()).getResult();
}

OpFoldResult SubgroupScopeAttr::buildWorkerCount(OpBuilder &builder,
                                                 Location loc) const {
  return gpu::NumSubgroupsOp::create(builder, loc, IntegerAttr()).getResult();
}

LogicalResult SubgroupScopeAttr::buildBarrier(OpBuilder &builder,
                                              Location loc) const {
  gpu::BarrierOp::create(builder, loc);
  return success();
}

Value SubgroupScopeAttr::buildAlloc(OpBuilder &builder, Location loc,
                                    ShapedType type, ValueRange dynamicSizes,
                                    DictionaryAttr attributes) const {
  return allocate<memref::AllocOp>(
      builder, loc, type, dynamicSizes, attributes,
      gpu::AddressSpaceAttr::get(getContext(), gpu::AddressSpace::Workgroup));
}

//===----------------------------------------------------------------------===//
// Lanes
//===----------------------------------------------------------------------===//

std::optional<unsigned> LaneScopeAttr::getDepth() const { return 2; }

OpFoldResult LaneScopeAttr::buildWorkerId(OpBuilder &builder,
                                          Location loc) const {
  return gpu::LaneIdOp::create(builder, loc, IntegerAttr()).getResult();
}

OpFoldResult LaneScopeAttr::buildWorkerCount(OpBuilder &builder,
                                             Location loc) const {
  return gpu::SubgroupSizeOp::create(builder, loc, IntegerAttr()).getResult();
}

LogicalResult LaneScopeAttr::buildBarrier(OpBuilder &builder,
                                          Location loc) const {
  // The gpu dialect has no barrier for one wave, so ours stays for the target.
  Region *region = builder.getInsertionBlock()->getParent();
  if (!region->getParentOfType<gpu::GPUFuncOp>())
    return failure();
  BarrierOp::create(builder, loc, *this);
  return success();
}

Value LaneScopeAttr::buildAlloc(OpBuilder &builder, Location loc,
                                ShapedType type, ValueRange dynamicSizes,
                                DictionaryAttr attributes) const {
  // Each wave takes its part of a buffer that the workgroup shares. The parts
  // are whole multiples of 16 bytes, to keep wide accesses aligned.
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, loc, value);
  };
  auto multiply = [&](Value lhs, OpFoldResult rhs) {
    return builder.createOrFold<arith::MulIOp>(
        loc, lhs, getValueOrCreateConstantIndexOp(builder, loc, rhs));
  };
  Value bytes = constant(static_cast<int64_t>(
      DataLayout().getTypeSize(type.getElementType()).getFixedValue()));
  for (OpFoldResult size :
       getMixedValues(type.getShape(), dynamicSizes, builder))
    bytes = multiply(bytes, size);
  Value chunk = constant(16);
  bytes = multiply(builder.createOrFold<arith::CeilDivUIOp>(loc, bytes, chunk),
                   chunk);

  auto subgroups = SubgroupScopeAttr::get(getContext());
  Value all = subgroups.buildAlloc(
      builder, loc, MemRefType::get(ShapedType::kDynamic, builder.getI8Type()),
      multiply(bytes, subgroups.buildWorkerCount(builder, loc)), {});
  auto partType =
      MemRefType::get(type.getShape(), type.getElementType(), AffineMap(),
                      cast<MemRefType>(all.getType()).getMemorySpace());
  auto part = memref::ViewOp::create(
      builder, loc, partType, all,
      multiply(bytes, subgroups.buildWorkerId(builder, loc)), dynamicSizes);
  if (attributes)
    part->setDiscardableAttrs(attributes);
  return part;
}

//===----------------------------------------------------------------------===//
// Scopes of one worker
//===----------------------------------------------------------------------===//

OpFoldResult SequentialScopeAttr::buildWorkerId(OpBuilder &builder,
                                                Location) const {
  return builder.getIndexAttr(0);
}

OpFoldResult SequentialScopeAttr::buildWorkerCount(OpBuilder &builder,
                                                   Location) const {
  return builder.getIndexAttr(1);
}

LogicalResult SequentialScopeAttr::buildBarrier(OpBuilder &, Location) const {
  return success();
}

Value SequentialScopeAttr::buildAlloc(OpBuilder &builder, Location loc,
                                      ShapedType type, ValueRange dynamicSizes,
                                      DictionaryAttr attributes) const {
  return allocate<memref::AllocaOp>(builder, loc, type, dynamicSizes,
                                    attributes);
}

OpFoldResult TestScopeAttr::buildWorkerId(OpBuilder &builder,
                                          Location loc) const {
  return SequentialScopeAttr::get(getContext()).buildWorkerId(builder, loc);
}

OpFoldResult TestScopeAttr::buildWorkerCount(OpBuilder &builder,
                                             Location loc) const {
  return SequentialScopeAttr::get(getContext()).buildWorkerCount(builder, loc);
}

LogicalResult TestScopeAttr::buildBarrier(OpBuilder &, Location) const {
  return success();
}

Value TestScopeAttr::buildAlloc(OpBuilder &builder, Location loc,
                                ShapedType type, ValueRange dynamicSizes,
                                DictionaryAttr attributes) const {
  return allocate<memref::AllocaOp>(builder, loc, type, dynamicSizes,
                                    attributes);
}
