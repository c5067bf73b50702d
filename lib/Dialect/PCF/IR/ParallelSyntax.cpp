// The text form of pcf.generic and pcf.loop.

#include "pcf/Dialect/PCF/IR/PCF.h"

using namespace mlir;
using namespace mlir::pcf;

using Delimiter = OpAsmParser::Delimiter;

namespace {
/// Parses the parts that the two ops share, in the order of its methods.
class ParallelParser {
public:
  ParallelParser(OpAsmParser &parser, OperationState &state)
      : parser(parser), state(state) {}

  /// `sync true`? `scope(` attribute `)`
  ParseResult parseHead();
  /// `execute` refs? ids types? region attributes?
  ParseResult parseBody(SmallVector<OpAsmParser::Argument> arguments);

  SmallVector<int32_t> segmentSizes;

private:
  ParseResult parseRef();
  ParseResult parseResultType();

  OpAsmParser &parser;
  OperationState &state;
  SmallVector<OpAsmParser::Argument> refs;
  SmallVector<bool> tied;
  SmallVector<OpAsmParser::UnresolvedOperand> inits, sizes;
  SmallVector<Type> initTypes;
};
} // namespace

ParseResult ParallelParser::parseHead() {
  if (succeeded(parser.parseOptionalKeyword("sync")) &&
      failed(parser.parseOptionalKeyword("false"))) {
    (void)parser.parseOptionalKeyword("true");
    state.addAttribute("sync", parser.getBuilder().getUnitAttr());
  }
  ScopeAttrInterface scope;
  return failure(parser.parseKeyword("scope") || parser.parseLParen() ||
                 parser.parseAttribute(scope, "scope", state.attributes) ||
                 parser.parseRParen());
}

ParseResult ParallelParser::parseRef() {
  if (parser.parseArgument(refs.emplace_back()))
    return failure();
  tied.push_back(succeeded(parser.parseOptionalEqual()));
  return failure(tied.back() && parser.parseOperand(inits.emplace_back()));
}

ParseResult ParallelParser::parseResultType() {
  SMLoc start = parser.getCurrentLocation();
  size_t index = state.types.size();
  if (parser.parseType(state.types.emplace_back()))
    return failure();
  auto type = dyn_cast<ShapedType>(state.types.back());
  if (!type || !type.hasRank())
    return parser.emitError(start, "result type must be a shaped type of known "
                                   "rank: a tensor or a memref");
  if (index < tied.size() && tied[index]) {
    initTypes.push_back(type);
    return success();
  }
  size_t before = sizes.size();
  if (parser.parseOperandList(sizes, Delimiter::OptionalBraces))
    return failure();
  if (sizes.size() - before != type.getNumDynamicDims())
    return parser.emitError(start) << "expected " << type.getNumDynamicDims()
                                   << " dynamic sizes in braces after " << type
                                   << ", but got " << sizes.size() - before;
  return success();
}

ParseResult
ParallelParser::parseBody(SmallVector<OpAsmParser::Argument> arguments) {
  SMLoc start = parser.getCurrentLocation();
  SmallVector<OpAsmParser::Argument> ids;
  if (parser.parseKeyword("execute") ||
      parser.parseCommaSeparatedList(Delimiter::OptionalParen,
                                     [&] { return parseRef(); }) ||
      parser.parseArgumentList(ids, Delimiter::Square, /*allowType=*/true))
    return failure();

  SmallVector<Type> refTypes;
  if (succeeded(parser.parseOptionalColon()) &&
      (parser.parseCommaSeparatedList(
           Delimiter::Paren,
           [&] { return parser.parseType(refTypes.emplace_back()); }) ||
       parser.parseArrow() ||
       parser.parseCommaSeparatedList(Delimiter::Paren,
                                      [&] { return parseResultType(); })))
    return failure();
  if (refTypes.size() != refs.size() || state.types.size() != refs.size())
    return parser.emitError(start)
           << "expected a ref type and a result type for each of the "
           << refs.size() << " refs";
  for (auto [ref, type] : llvm::zip_equal(refs, refTypes))
    ref.type = type;

  Builder &builder = parser.getBuilder();
  llvm::append_range(arguments, refs);
  llvm::append_range(arguments, ids);
  segmentSizes.push_back(static_cast<int32_t>(inits.size()));
  segmentSizes.push_back(static_cast<int32_t>(sizes.size()));
  state.addAttribute("operandSegmentSizes",
                     builder.getDenseI32ArrayAttr(segmentSizes));
  state.addAttribute("tied", builder.getDenseBoolArrayAttr(tied));
  return failure(
      parser.resolveOperands(inits, initTypes, start, state.operands) ||
      parser.resolveOperands(sizes, builder.getIndexType(), state.operands) ||
      parser.parseRegion(*state.addRegion(), arguments) ||
      parser.parseOptionalAttrDict(state.attributes));
}

ParseResult GenericOp::parse(OpAsmParser &parser, OperationState &result) {
  ParallelParser common(parser, result);
  Region *initializer = result.addRegion();
  SmallVector<OpAsmParser::Argument> initialized;
  if (common.parseHead())
    return failure();
  if (succeeded(parser.parseOptionalKeyword("initialize")) &&
      (parser.parseRegion(*initializer) ||
       (succeeded(parser.parseOptionalArrow()) &&
        parser.parseArgumentList(initialized, Delimiter::Paren,
                                 /*allowType=*/true))))
    return failure();
  return common.parseBody(initialized);
}

ParseResult LoopOp::parse(OpAsmParser &parser, OperationState &result) {
  ParallelParser common(parser, result);
  SmallVector<OpAsmParser::UnresolvedOperand> counts;
  if (common.parseHead() || parser.parseKeyword("count") ||
      parser.parseOperandList(counts, Delimiter::Paren) ||
      parser.resolveOperands(counts, parser.getBuilder().getIndexType(),
                             result.operands))
    return failure();
  common.segmentSizes.push_back(static_cast<int32_t>(counts.size()));
  if (common.parseBody({}))
    return failure();
  // A loop of one block may leave out its pcf.return.
  Region &body = *result.regions.back();
  if (body.hasOneBlock() && !body.front().mightHaveTerminator()) {
    OpBuilder builder(parser.getContext());
    builder.setInsertionPointToEnd(&body.front());
    ReturnOp::create(builder, result.location);
  }
  return success();
}

static void printHead(OpAsmPrinter &printer, ParallelOpInterface op) {
  printer << (op.getSync() ? " sync true" : "") << " scope("
          << Attribute(op.getScope()) << ')';
}

static void printArguments(OpAsmPrinter &printer,
                           ArrayRef<BlockArgument> arguments) {
  llvm::interleaveComma(arguments, printer, [&](BlockArgument argument) {
    printer.printRegionArgument(argument);
  });
}

static void printBody(OpAsmPrinter &printer, ParallelOpInterface op,
                      size_t firstId) {
  auto results = llvm::seq(op->getNumResults());
  printer.printNewline();
  printer << "  execute";
  if (!results.empty()) {
    printer << '(';
    llvm::interleaveComma(results, printer, [&](unsigned result) {
      printer << op.getRefs()[result];
      if (OpOperand *init = op.getInit(result))
        printer << " = " << init->get();
    });
    printer << ')';
  }
  printer << '[';
  printArguments(printer, op.getBody().getArguments().drop_front(firstId));
  printer << ']';
  if (!results.empty()) {
    printer.printNewline();
    printer << "       : (" << ValueRange(op.getRefs()).getTypes() << ')';
    printer.printNewline();
    printer << "      -> (";
    llvm::interleaveComma(results, printer, [&](unsigned result) {
      printer << op->getResult(result).getType();
      if (ValueRange sizes = op.getResultSizes(result); !sizes.empty())
        printer << '{' << sizes << '}';
    });
    printer << ')';
  }
  printer << ' ';
  printer.printRegion(op.getBody(), /*printEntryBlockArgs=*/false);
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
}

void GenericOp::print(OpAsmPrinter &printer) {
  printHead(printer, *this);
  if (!getInitializer().empty()) {
    printer << " initialize ";
    printer.printRegion(getInitializer());
    printer << " -> (";
    printArguments(printer, getInitializedArgs());
    printer << ')';
  }
  printBody(printer, *this, getInitialValues().size() + getNumResults());
}

void LoopOp::print(OpAsmPrinter &printer) {
  printHead(printer, *this);
  printer << " count(" << getCounts() << ')';
  printBody(printer, *this, getNumResults());
}

void GenericOp::getAsmBlockArgumentNames(Region &region,
                                         OpAsmSetValueNameFn setName) {
  if (&region != &getBody())
    return;
  StringRef id = "id", count = "count";
  if (isa<SubgroupScopeAttr>(getScope()))
    id = "wave", count = "waves";
  else if (isa<LaneScopeAttr>(getScope()))
    id = "lane", count = "lanes";
  auto name = [&](ArrayRef<BlockArgument> arguments, StringRef text) {
    for (Value argument : arguments)
      setName(argument, text);
  };
  name(getRefs(), "ref");
  name(getIds(), id);
  name(getWorkerCounts(), count);
}

void LoopOp::getAsmBlockArgumentNames(Region &, OpAsmSetValueNameFn setName) {
  for (Value ref : getRefs())
    setName(ref, "ref");
  for (Value id : getIds())
    setName(id, "id");
}
