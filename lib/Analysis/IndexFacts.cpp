#include "Analysis/IndexFacts.h"

#include "Analysis/Buffers.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

constexpr int64_t kUnbounded = Facts::kUnbounded;

//===----------------------------------------------------------------------===//
// Linear forms
//===----------------------------------------------------------------------===//

static int64_t wrappingMulAdd(int64_t a, int64_t b, int64_t c) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * b + c);
}

void LinearForm::add(const LinearForm &other, int64_t scale) {
  constant = wrappingMulAdd(other.constant, scale, constant);
  for (auto [value, factor] : other.terms)
    terms[value] = wrappingMulAdd(factor, scale, terms[value]);
  terms.remove_if([](auto term) { return term.second == 0; });
}

static LinearForm decompose(OpFoldResult index, int64_t &budget) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return {*constant};
  LinearForm form;
  // The budget keeps sums that share their operands from blowing up.
  Operation *op = --budget > 0 ? cast<Value>(index).getDefiningOp() : nullptr;
  // A later step of a loop stays whole: one scalar addition gives it, where its
  // constant would cost each lane a register for each access.
  auto loop = op ? op->getParentOfType<scf::ForOp>() : nullptr;
  if (loop && isa<arith::AddIOp>(op) &&
      op->getOperand(0) == loop.getInductionVar() &&
      getConstantIntValue(op->getOperand(1)))
    op = nullptr;
  if (isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
    form = decompose(op->getOperand(0), budget);
    form.add(decompose(op->getOperand(1), budget),
             isa<arith::AddIOp>(op) ? 1 : -1);
    return form;
  }
  if (isa_and_present<arith::MulIOp>(op))
    for (unsigned side : {0, 1})
      if (std::optional<int64_t> scale =
              getConstantIntValue(op->getOperand(side))) {
        form.add(decompose(op->getOperand(1 - side), budget), *scale);
        return form;
      }
  form.terms[cast<Value>(index)] = 1;
  return form;
}

LinearForm LinearForm::of(OpFoldResult index) {
  int64_t budget = 256;
  return decompose(index, budget);
}

//===----------------------------------------------------------------------===//
// Intervals. Index arithmetic is taken not to overflow, as affine ops take it.
//===----------------------------------------------------------------------===//

static int64_t saturate(int64_t value) {
  return std::clamp(value, -kUnbounded, kUnbounded);
}

static int64_t multiplyBounds(int64_t a, int64_t b) {
  return saturate(llvm::checkedMul(a, b).value_or(
      (a < 0) == (b < 0) ? kUnbounded : -kUnbounded));
}

static Facts add(const Facts &a, const Facts &b) {
  bool hasMin = a.min > -kUnbounded && b.min > -kUnbounded;
  bool hasMax = a.max < kUnbounded && b.max < kUnbounded;
  return {hasMin ? saturate(llvm::checkedAdd(a.min, b.min).value_or(kUnbounded))
                 : -kUnbounded,
          hasMax ? saturate(a.max + b.max) : kUnbounded,
          std::gcd(a.divisor, b.divisor), a.isUniform && b.isUniform};
}

static Facts multiply(const Facts &a, const Facts &b) {
  auto [min, max] =
      std::minmax({multiplyBounds(a.min, b.min), multiplyBounds(a.min, b.max),
                   multiplyBounds(a.max, b.min), multiplyBounds(a.max, b.max)});
  return {min, max, llvm::checkedMul(a.divisor, b.divisor).value_or(1),
          a.isUniform && b.isUniform};
}

static Facts exactly(int64_t value) {
  if (value <= -kUnbounded || value >= kUnbounded)
    return {.isUniform = true};
  return {value, value, std::abs(value), true};
}

static Facts divide(const Facts &a, int64_t by) {
  auto scale = [&](int64_t bound) {
    return std::abs(bound) == kUnbounded ? bound
                                         : llvm::divideFloorSigned(bound, by);
  };
  return {scale(a.min), scale(a.max), a.isMultipleOf(by) ? a.divisor / by : 1};
}

static Facts compare(arith::CmpIPredicate predicate, const Facts &a,
                     const Facts &b) {
  using enum arith::CmpIPredicate;
  Facts unknown{0, 1};
  if (llvm::is_contained({ult, ule, ugt, uge}, predicate) &&
      (a.min < 0 || b.min < 0))
    return predicate == ult && a.max < 0 && b.min >= 0 ? exactly(0) : unknown;
  auto holds = [&](int64_t x, int64_t y) {
    return arith::applyCmpPredicate(predicate, APInt(64, x, true),
                                    APInt(64, y, true));
  };
  if (predicate == eq || predicate == ne)
    return a.max < b.min || b.max < a.min ? exactly(predicate == ne) : unknown;
  bool first = holds(a.min, b.max);
  return first == holds(a.max, b.min) &&
                 (a.max < kUnbounded || b.max < kUnbounded) &&
                 (a.min > -kUnbounded || b.min > -kUnbounded)
             ? exactly(first)
             : unknown;
}

/// The result of a binary op on one thread, if it is one that we evaluate.
static std::optional<int64_t (*)(int64_t, int64_t)>
findEvaluator(Operation *op) {
  using Evaluator = int64_t (*)(int64_t, int64_t);
  using U = uint64_t;
  return TypeSwitch<Operation *, std::optional<Evaluator>>(op)
      .Case([](arith::AddIOp) {
        return +[](int64_t a, int64_t b) { return wrappingMulAdd(a, 1, b); };
      })
      .Case([](arith::SubIOp) {
        return +[](int64_t a, int64_t b) { return wrappingMulAdd(b, -1, a); };
      })
      .Case([](arith::MulIOp) {
        return +[](int64_t a, int64_t b) { return wrappingMulAdd(a, b, 0); };
      })
      .Case([](arith::AndIOp) {
        return +[](int64_t a, int64_t b) { return a & b; };
      })
      .Case([](arith::OrIOp) {
        return +[](int64_t a, int64_t b) { return a | b; };
      })
      .Case([](arith::XOrIOp) {
        return +[](int64_t a, int64_t b) { return a ^ b; };
      })
      .Case([](arith::ShRSIOp) {
        return +[](int64_t a, int64_t b) { return a >> (b & 63); };
      })
      .Case([](arith::MinSIOp) {
        return +[](int64_t a, int64_t b) { return std::min(a, b); };
      })
      .Case([](arith::MaxSIOp) {
        return +[](int64_t a, int64_t b) { return std::max(a, b); };
      })
      .Case([](arith::DivUIOp) {
        return +[](int64_t a, int64_t b) {
          return b ? int64_t(U(a) / U(b)) : 0;
        };
      })
      .Case([](arith::RemUIOp) {
        return +[](int64_t a, int64_t b) {
          return b ? int64_t(U(a) % U(b)) : 0;
        };
      })
      .Default(std::nullopt);
}

//===----------------------------------------------------------------------===//
// The analysis
//===----------------------------------------------------------------------===//

IndexFacts::IndexFacts(gpu::GPUFuncOp kernel, int64_t lanes)
    : lanes(lanes),
      threads(kernel.getKnownBlockSize() ? kernel.getKnownBlockSizeAttr()[0]
                                         : 1024),
      kernel(kernel) {}

Facts IndexFacts::tabulate(function_ref<int64_t(int64_t)> ofThread) const {
  Facts facts{kUnbounded, -kUnbounded, 0, true, ThreadTable(threads)};
  for (int64_t thread = 0; thread < threads; ++thread) {
    int64_t value = facts.table[thread] = ofThread(thread);
    if (value <= -kUnbounded || value >= kUnbounded)
      return {};
    facts.min = std::min(facts.min, value);
    facts.max = std::max(facts.max, value);
    if (facts.divisor != 1)
      facts.divisor = std::gcd(facts.divisor, value);
    facts.isUniform &= thread % lanes == 0 || value == facts.table[thread - 1];
  }
  return facts;
}

static bool isTabulated(const Facts &facts) {
  return !facts.table.empty() || facts.getConstant();
}

static int64_t lookUp(const Facts &facts, int64_t thread) {
  return facts.table.empty() ? facts.min : facts.table[thread];
}

Facts IndexFacts::computeBinary(Operation *op) {
  const Facts &a = get(op->getOperand(0)), &b = get(op->getOperand(1));
  auto comparison = dyn_cast<arith::CmpIOp>(op);
  if (isTabulated(a) && isTabulated(b)) {
    if (auto evaluate = findEvaluator(op))
      return tabulate([&](int64_t thread) {
        return (*evaluate)(lookUp(a, thread), lookUp(b, thread));
      });
    if (comparison)
      return tabulate([&](int64_t thread) {
        return arith::applyCmpPredicate(comparison.getPredicate(),
                                        APInt(64, lookUp(a, thread), true),
                                        APInt(64, lookUp(b, thread), true));
      });
  }
  int64_t constant = b.getConstant().value_or(-1),
          common = std::gcd(a.divisor, b.divisor);
  Facts facts =
      TypeSwitch<Operation *, Facts>(op)
          .Case([&](arith::AddIOp) { return add(a, b); })
          .Case([&](arith::SubIOp) { return add(a, multiply(b, exactly(-1))); })
          .Case([&](arith::MulIOp) { return multiply(a, b); })
          .Case([&](arith::MinSIOp) {
            return Facts{std::min(a.min, b.min), std::min(a.max, b.max),
                         common};
          })
          .Case([&](arith::MaxSIOp) {
            return Facts{std::max(a.min, b.min), std::max(a.max, b.max),
                         common};
          })
          .Case([&](arith::CmpIOp) {
            return compare(comparison.getPredicate(), a, b);
          })
          .Case([&](arith::ShRSIOp) {
            return constant >= 0 && constant < 62
                       ? divide(a, int64_t{1} << constant)
                       : Facts();
          })
          .Case<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>([&](auto) {
            if (a.min < 0 || b.min < 0)
              return Facts();
            return constant > 0 ? divide(a, constant) : Facts{0, a.max};
          })
          .Case<arith::RemUIOp, arith::RemSIOp>([&](auto) {
            if (b.min < 0 || (a.min < 0 && isa<arith::RemSIOp>(op)))
              return Facts();
            int64_t max =
                b.max == kUnbounded ? b.max : std::max<int64_t>(b.max - 1, 0);
            return a.min < 0 ? Facts{0, max}
                             : Facts{0, std::min(a.max, max), common};
          })
          .Case([&](arith::AndIOp) {
            if (constant < 0)
              return Facts();
            int64_t divisor = a.divisor & -a.divisor;
            return Facts{0, divisor ? constant & -divisor : 0, divisor};
          })
          .Default(Facts());
  facts.isUniform = a.isUniform && b.isUniform;
  return facts;
}

Facts IndexFacts::compute(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return exactly(value.getType().isInteger(1) ? *constant & 1 : *constant);
  Operation *op = value.getDefiningOp();
  if (!op) {
    Operation *owner = value.getParentBlock()->getParentOp();
    auto loop = dyn_cast<scf::ForOp>(owner);
    if (!loop || value != loop.getInductionVar() ||
        !value.getType().isIndex() || loop.getUnsignedCmp())
      return {.isUniform =
                  owner == kernel && value.getParentBlock()->isEntryBlock()};
    const Facts &lower = get(loop.getLowerBound()), &step = get(loop.getStep());
    int64_t divisor =
        std::max<int64_t>(std::gcd(lower.divisor, step.divisor), 1);
    int64_t end = get(loop.getUpperBound()).max;
    if (std::abs(end) != kUnbounded)
      end = llvm::divideFloorSigned(end - 1, divisor) * divisor;
    // A loop that never runs must not make its index look constant or negative.
    return {lower.min, end < lower.min ? kUnbounded : end, divisor,
            lower.isUniform && step.isUniform};
  }

  if (isa<gpu::LaneIdOp>(op))
    return tabulate([&](int64_t thread) { return thread % lanes; });
  if (isa<gpu::SubgroupIdOp>(op))
    return tabulate([&](int64_t thread) { return thread / lanes; });
  if (isa<gpu::SubgroupSizeOp>(op))
    return exactly(lanes);
  if (isa<gpu::NumSubgroupsOp>(op))
    return exactly(llvm::divideCeilSigned(threads, lanes));
  if (auto block = dyn_cast<gpu::BlockIdOp>(op)) {
    DenseI32ArrayAttr grid = kernel.getKnownGridSizeAttr();
    return {
        0,
        (grid ? grid[static_cast<size_t>(block.getDimension())] : INT32_MAX) -
            1,
        1, true};
  }
  if (auto acquire = dyn_cast<pcf_gpu::AcquireOp>(op))
    return {0, cast<ShapedType>(acquire.getRing().getType()).getDimSize(1) - 1,
            1, true};
  if (isa<gpu::GridDimOp>(op))
    return {1, INT32_MAX, 1, true};

  auto isIndex = [](Type type) { return type.isIndex(); };
  if (op->getNumOperands() == 2 && op->getNumResults() == 1 &&
      llvm::all_of(op->getOperandTypes(), isIndex) &&
      isa<arith::ArithDialect>(op->getDialect()))
    return computeBinary(op);
  Facts facts;
  if (auto select = dyn_cast<arith::SelectOp>(op);
      select && isIndex(value.getType())) {
    const Facts &a = get(select.getTrueValue()),
                &b = get(select.getFalseValue());
    facts = {std::min(a.min, b.min), std::max(a.max, b.max),
             std::gcd(a.divisor, b.divisor)};
  }
  // Lanes that read one place of global memory together get one value.
  auto load = dyn_cast<pcf_gpu::LoadOp>(op);
  facts.isUniform = (isa<arith::ArithDialect>(op->getDialect()) ||
                     isa<vector::ExtractOp>(op) ||
                     (load && isa<BlockArgument>(load.getBuffer()) &&
                      !isInSharedMemory(load.getBuffer()))) &&
                    llvm::all_of(op->getOperands(), [&](Value operand) {
                      return get(operand).isUniform;
                    });
  return facts;
}

const Facts &IndexFacts::get(Value value) {
  if (auto found = known.find(value); found != known.end())
    return *found->second;
  auto facts = std::make_unique<Facts>(compute(value));
  return *(known[value] = std::move(facts));
}

Facts IndexFacts::get(const LinearForm &form) {
  // The tabulated terms are added up first, which gives their exact range.
  ThreadTable sums(threads, form.constant);
  Facts rest = exactly(0);
  bool isWhole = true;
  for (auto [value, factor] : form.terms) {
    const Facts &term = get(value);
    if (!isTabulated(term)) {
      rest = add(rest, multiply(term, exactly(factor)));
      isWhole = false;
      continue;
    }
    for (int64_t thread = 0; thread < threads; ++thread)
      sums[thread] = wrappingMulAdd(lookUp(term, thread), factor, sums[thread]);
  }
  Facts tabulated = tabulate([&](int64_t thread) { return sums[thread]; });
  return isWhole ? tabulated : add(tabulated, rest);
}
