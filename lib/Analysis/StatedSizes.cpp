#include "Analysis/StatedSizes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using runtime::Size;

/// Adds what follows for `size` if `condition` is as `holds` says.
static void learn(StatedSize &stated, const Size &size, const Size &condition,
                  bool holds) {
  if (condition.operands.empty())
    return;
  const Size &lhs = condition.operands[0], &rhs = condition.operands[1];
  if (condition.name == (holds ? "min" : "max")) {
    learn(stated, size, lhs, holds);
    learn(stated, size, rhs, holds);
  } else if (condition.name == "eq" && rhs == Size{0}) {
    if (lhs.name != "mod")
      learn(stated, size, lhs, !holds);
    else if (holds && lhs.operands[0] == size && lhs.operands[1].isNumber() &&
             lhs.operands[1].number > 0 &&
             lhs.operands[1].number <= INT32_MAX &&
             stated.multiple <= INT32_MAX)
      stated.multiple = std::lcm(stated.multiple, lhs.operands[1].number);
  } else if (condition.name == "le" &&
             (lhs == size ? rhs.isNumber() : rhs == size && lhs.isNumber())) {
    bool isLeft = lhs == size;
    int64_t limit =
        std::clamp<int64_t>((isLeft ? rhs : lhs).number, -1, INT64_MAX - 1);
    if (isLeft == holds)
      stated.max = std::min(stated.max, limit - !holds);
    else
      stated.min = std::max(stated.min, limit + !holds);
  }
}

StatedSize StatedSize::of(func::FuncOp function, const Size &size) {
  SizeReader reader(function);
  StatedSize stated;
  for (auto assertion : function.getOps<cf::AssertOp>())
    if (std::optional<Size> condition = reader.read(assertion.getArg()))
      learn(stated, size, *condition, /*holds=*/true);
  return stated;
}
