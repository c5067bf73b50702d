#include "pcf/Dialect/PCF/IR/PCF.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pcf;

#define GET_TYPEDEF_CLASSES
#include "pcf/Dialect/PCF/IR/PCFTypes.cpp.inc"

void PCFDialect::registerTypes() { addTypes<RefType>(); }

Type RefType::parse(AsmParser &parser) {
  SmallVector<int64_t> shape;
  Type elementType;
  SMLoc start = parser.getCurrentLocation();
  if (parser.parseLess() || parser.parseDimensionList(shape) ||
      parser.parseType(elementType) || parser.parseComma())
    return {};
  if (!BaseMemRefType::isValidElementType(elementType)) {
    parser.emitError(start) << "a ref cannot hold " << elementType;
    return {};
  }

  ScopeAttrInterface scope;
  Attribute sync;
  if (succeeded(parser.parseOptionalKeyword("sync"))) {
    sync = SyncOnReturnAttr::get(parser.getContext());
    if (parser.parseLParen() || parser.parseAttribute(scope) ||
        parser.parseRParen())
      return {};
  } else if (parser.parseAttribute(scope) ||
             (succeeded(parser.parseOptionalComma()) &&
              parser.parseAttribute(sync))) {
    return {};
  }
  if (parser.parseGreater())
    return {};
  return get(shape, elementType, scope, sync);
}

void RefType::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printDimensionList(getShape());
  printer << (getShape().empty() ? "" : "x") << getElementType() << ", ";
  Attribute scope = getScope();
  if (isa_and_present<SyncOnReturnAttr>(getSync()))
    printer << "sync(" << scope << ')';
  else if (getSync())
    printer << scope << ", " << getSync();
  else
    printer << scope;
  printer << '>';
}
