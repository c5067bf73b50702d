#include "Conversion/Runs.h"

#include "Analysis/Buffers.h"
#include "Analysis/ElementTypes.h"
#include "Analysis/Functions.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

LinearForm RunBuilder::getOffset(const Access &access,
                                 ArrayRef<int64_t> position) {
  LinearForm offset = access.view.offset;
  for (auto [index, stride] :
       llvm::zip_equal(access.indices, access.view.strides))
    offset.add(builder.multiply(index, stride));
  for (auto [step, dim] : llvm::zip_equal(position, access.walked))
    if (dim)
      offset.add(access.view.strides[*dim], step);
  return offset;
}

bool RunBuilder::isKnownInside(const Access &access, size_t dim) {
  std::optional<unsigned> walked = access.walked[dim];
  if (!walked || access.inBounds[dim])
    return true;
  Facts index = builder.facts.get(access.indices[*walked]);
  return index.min >= 0 &&
         index.max <= builder.facts.get(access.view.sizes[*walked]).min -
                          access.shape[dim];
}

/// Whether each aligned `width` elements along `dim` are all inside or all
/// outside.
bool RunBuilder::isAlwaysWhole(const Access &access, size_t dim,
                               int64_t width) {
  if (width == 1 || isKnownInside(access, dim))
    return true;
  unsigned walked = access.walked[dim].value_or(0);
  return builder.facts.get(access.indices[walked]).isMultipleOf(width) &&
         builder.facts.get(access.view.sizes[walked]).isMultipleOf(width);
}

Value RunBuilder::buildCondition(const Access &access,
                                 ArrayRef<int64_t> position) {
  Value condition;
  for (auto [dim, step] : llvm::enumerate(position)) {
    if (isKnownInside(access, dim))
      continue;
    unsigned walked = access.walked[dim].value_or(0);
    LinearForm index = access.indices[walked];
    index.constant += step;
    // Unsigned, so that a negative index is outside too.
    Value first = builder.build(index);
    Value size = builder.build(access.view.sizes[walked]);
    if (builder.facts.get(access.view.sizes[walked]).min < 0)
      size = builder.build<arith::MaxSIOp>(size, builder.build(LinearForm()));
    Value inside =
        builder.build<arith::CmpIOp>(arith::CmpIPredicate::ult, first, size);
    condition =
        condition ? builder.build<arith::AndIOp>(condition, inside) : inside;
  }
  return condition && getConstantIntValue(condition).value_or(0) ? Value()
                                                                 : condition;
}

/// XORs `flips[b]` into `value` where bit `b` of `bits` is set.
static Value flipBits(IndexBuilder &builder, Value value, Value bits,
                      ArrayRef<int64_t> flips) {
  // Bits that move by the same distance take one shift and one mask together.
  std::map<int64_t, int64_t> masks;
  for (auto [bit, flipped] : llvm::enumerate(flips))
    for (int64_t target = 0; flipped >> target; ++target)
      if (flipped >> target & 1)
        masks[static_cast<int64_t>(bit) - target] |= int64_t{1} << target;
  for (auto [distance, mask] : masks) {
    Value shifted =
        distance < 0
            ? builder.build<arith::MulIOp>(
                  bits, builder.constant(int64_t{1} << -distance))
            : builder.build<arith::ShRSIOp>(bits, builder.constant(distance));
    value = builder.build<arith::XOrIOp>(
        value, builder.build<arith::AndIOp>(shifted, builder.constant(mask)));
  }
  return value;
}

/// A thread's entry of `table`, if each bit of its id flips fixed bits of that.
static Value buildByFlips(IndexBuilder &builder, const ThreadTable &table) {
  SmallVector<int64_t> flips;
  for (size_t thread = 1; thread < table.size(); ++thread) {
    size_t top = llvm::bit_floor(thread);
    if (thread == top)
      flips.push_back(table[thread] ^ table.front());
    if (table[thread] < 0 ||
        table[thread] != (table[thread - top] ^ flips.back()))
      return {};
  }
  Value thread =
      gpu::ThreadIdOp::create(builder.rewriter, builder.loc, gpu::Dimension::x);
  return flipBits(builder, builder.constant(table.front()), thread, flips);
}

/// Where the element lies that is `offset` from the start in row-major order.
Value RunBuilder::applyLayout(const Layout &layout, Value offset) {
  AffineExpr flat = builder.rewriter.getAffineDimExpr(0);
  AffineExpr inner = flat % layout.getSize();
  SmallVector<AffineExpr> point;
  for (auto [size, stride] :
       llvm::zip_equal(layout.domain, computeStrides(layout.domain)))
    point.push_back(inner.floorDiv(stride) % size);
  Value plain =
      builder.build(simplifyAffineExpr(layout.at(point).front(), 1, 0), offset);
  Value placed = flipBits(builder, plain, plain, layout.swizzle);
  return builder.build<arith::AddIOp>(
      placed, builder.build(flat.floorDiv(layout.getSize()) * layout.getSize(),
                            offset));
}

SmallVector<Run> RunBuilder::splitStrided(const Access &access,
                                          ArrayRef<Position> positions,
                                          const Layout *layout) {
  int64_t bytes = getElementBytes(access.view.buffer.getType());
  size_t runDim = 0;
  int64_t width = 1;
  for (auto [dim, walked] : llvm::enumerate(access.walked)) {
    if (!walked || layout || access.isElementwise || access.shape[dim] == 1 ||
        builder.facts.get(access.view.strides[*walked]).getConstant() != 1)
      continue;
    runDim = dim;
    width = std::gcd(access.shape[dim],
                     getElementsPerAccess(access.view.buffer.getType()));
    while (!isAlwaysWhole(access, dim, width))
      width /= 2;
  }

  // Our buffers start aligned for the widest run. The host's, and a view of
  // bytes, may not.
  int64_t baseAlignment = kMaxAccessBytes;
  Value base = access.view.buffer;
  while (auto view = base.getDefiningOp<ViewLikeOpInterface>()) {
    if (auto bytes = dyn_cast<memref::ViewOp>(*view))
      baseAlignment = std::gcd(baseAlignment,
                               builder.facts.get(bytes.getByteShift()).divisor);
    base = view.getViewSource();
  }
  if (auto argument = dyn_cast<BlockArgument>(base))
    if (auto promised = kernel.getArgAttrOfType<IntegerAttr>(
            argument.getArgNumber(), kAlignmentAttr))
      baseAlignment = std::gcd(baseAlignment, promised.getInt());
  int64_t elementStep = 1;
  for (size_t dim = runDim + 1; dim < access.shape.size(); ++dim)
    elementStep *= access.walked[dim] ? access.shape[dim] : 1;

  SmallVector<Run> runs;
  for (auto [first, position] : llvm::enumerate(positions)) {
    if (width > 1 && position[runDim] % width)
      continue;
    LinearForm offset = getOffset(access, position);
    Run &run = runs.emplace_back();
    for (int64_t element : llvm::seq(width))
      run.elements.push_back(static_cast<int64_t>(first) +
                             element * elementStep);
    run.offset = builder.build(offset);
    if (layout)
      run.offset = applyLayout(*layout, run.offset);
    run.condition = buildCondition(access, position);
    int64_t aligned = std::gcd(builder.facts.get(offset).divisor, width);
    run.alignment =
        std::gcd(baseAlignment, isPacked(access.view.buffer.getType())
                                    ? llvm::divideCeilSigned(aligned, 2)
                                    : aligned * bytes);
  }
  return runs;
}

LinearForm RunBuilder::getThreadOffset(Value buffer, ThreadTable table,
                                       function_ref<Value()> build) {
  int64_t first = table.front();
  for (int64_t &offset : table)
    offset -= first;
  auto [entry, isNew] = threadOffsets[buffer].try_emplace(std::move(table));
  if (isNew) {
    OpBuilder::InsertionGuard guard(builder.rewriter);
    builder.rewriter.setInsertionPointToStart(&kernel.getBody().front());
    entry->second.terms[build()] = 1;
    entry->second.constant = -first;
  }
  LinearForm offset = entry->second;
  offset.constant += first;
  return offset;
}

/// Works out runs from the place of every element on every thread. That needs
/// offsets that depend on nothing else, but for whole copies of the layout.
std::optional<SmallVector<Run>>
RunBuilder::splitTabulated(const Access &access, ArrayRef<Position> positions,
                           const Layout &layout, SharedReads reads) {
  Value buffer = access.view.buffer;
  int64_t size = layout.getSize(), bytes = getElementBytes(buffer.getType());
  LinearForm first = getOffset(access, positions.front()),
             inner{first.constant}, outer;
  for (auto [value, factor] : first.terms) {
    const Facts &facts = builder.facts.get(value);
    if (facts.table.empty() && facts.divisor % size * (factor % size) % size)
      return std::nullopt;
    (facts.table.empty() ? outer : inner).terms[value] = factor;
  }
  ThreadTable table = builder.facts.get(inner).table;
  SmallVector<int64_t, 0> &placement = placements[buffer];
  if (placement.empty())
    for (SmallVector<int64_t> point : StaticTileOffsetRange(
             layout.domain, SmallVector<int64_t>(layout.domain.size(), 1)))
      placement.push_back(
          layout.applySwizzle(evaluate(layout.map.getResult(0), point)));

  SmallVector<int64_t> distances;
  SmallVector<ThreadTable> offsets;
  for (const Position &position : positions) {
    LinearForm distance = getOffset(access, position);
    distance.add(first, -1);
    if (!distance.terms.empty() || table.empty())
      return std::nullopt;
    distances.push_back(distance.constant);
    offsets.push_back(llvm::map_to_vector<0>(table, [&](int64_t start) {
      int64_t offset = start + distance.constant,
              within = llvm::mod(offset, size);
      return offset - within + placement[within];
    }));
  }
  // One condition must do for the whole vector.
  Value condition = buildCondition(access, positions.front());
  if (access.isElementwise ||
      !llvm::all_of(llvm::seq(access.shape.size()), [&](size_t dim) {
        return isAlwaysWhole(access, dim, access.shape[dim]);
      }))
    return std::nullopt;

  SmallVector<Run> runs;
  Value logical = builder.build(inner);
  for (const SharedAccess &group :
       groupSharedAccesses(offsets, bytes, condition ? SharedReads() : reads)) {
    ThreadTable named =
        getNamedOffsets(group, offsets, bytes, kernel.getContext());
    auto buildOffset = [&] {
      // Going through the layout would take many times the instructions.
      if (Value flipped = group.spread ? buildByFlips(builder, named) : Value())
        return flipped;
      Value lane =
          gpu::LaneIdOp::create(builder.rewriter, builder.loc, IntegerAttr());
      Value distance = builder.constant(distances[group.elements.front()]);
      if (group.crossesLanes()) {
        auto [source, element] =
            group.getNamed(builder.rewriter.getAffineDimExpr(0), bytes);
        int64_t count = std::ssize(group.elements);
        // The element that a lane names, picked by arithmetic that can be
        // tabulated.
        for (auto [index, other] :
             llvm::drop_begin(llvm::enumerate(group.elements))) {
          AffineExpr isReached =
              (element + count - static_cast<int64_t>(index)).floorDiv(count);
          int64_t step =
              distances[other] - distances[group.elements[index - 1]];
          distance = builder.build<arith::AddIOp>(
              distance, builder.build(isReached * step, lane));
        }
        lane = builder.build(source, lane);
      }
      return applyLayout(layout,
                         builder.build<arith::AddIOp>(
                             builder.buildForLane(logical, lane), distance));
    };
    LinearForm offset = outer;
    offset.add(getThreadOffset(buffer, named, buildOffset));
    runs.push_back({group.elements, builder.build(offset), condition,
                    std::gcd(std::ssize(group.elements), size) * bytes,
                    group.transposed, group.spread});
  }
  return runs;
}

SmallVector<Run> RunBuilder::split(const Access &access, SharedReads reads) {
  SmallVector<int64_t> shape = access.shape;
  for (auto [size, walked] : llvm::zip_equal(shape, access.walked))
    size = walked ? size : 1;
  SmallVector<int64_t> strides = computeStrides(shape);
  auto positions = llvm::map_to_vector(
      llvm::seq(computeProduct(shape)),
      [&](int64_t element) { return delinearize(element, strides); });

  Operation *alloc = access.view.buffer.getDefiningOp();
  pcf_gpu::LayoutAttr attribute = alloc ? pcf_gpu::getLayout(alloc) : nullptr;
  if (!attribute)
    return splitStrided(access, positions, nullptr);
  Layout layout = attribute.getValue();
  if (auto runs = splitTabulated(
          access, positions, layout,
          isInSharedMemory(access.view.buffer) ? reads : SharedReads()))
    return *runs;
  return splitStrided(access, positions, &layout);
}
