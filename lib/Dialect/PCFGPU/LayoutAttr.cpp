#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlir;
using namespace mlir::pcf_gpu;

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
