#include "Runtime/Manifest.h"

#include <algorithm>

using namespace mlir::pcf::runtime;

static std::optional<int64_t> compute(const std::string &op, int64_t a,
                                      int64_t b) {
  int64_t result = 0;
  if (op == "add" || op == "mul") {
    bool overflows = op == "add" ? __builtin_add_overflow(a, b, &result)
                                 : __builtin_mul_overflow(a, b, &result);
    return overflows ? std::nullopt : std::optional(result);
  }
  if (op == "min" || op == "max")
    return op == "min" ? std::min(a, b) : std::max(a, b);
  if (op == "eq" || op == "le")
    return op == "eq" ? a == b : a <= b;
  if (b <= 0)
    return std::nullopt;
  int64_t floor = a / b - (a % b < 0), remainder = a % b + (a % b < 0 ? b : 0);
  if (op == "mod")
    return remainder;
  return op == "floordiv" ? floor : floor + (remainder != 0);
}

Size Size::apply(const std::string &op, const Size &lhs, const Size &rhs) {
  if (lhs.isNumber() && rhs.isNumber())
    if (std::optional<int64_t> number = compute(op, lhs.number, rhs.number))
      return {*number};
  bool scales = op == "mul" || op == "floordiv" || op == "ceildiv";
  if (rhs.isNumber() &&
      ((op == "add" && rhs.number == 0) || (scales && rhs.number == 1)))
    return lhs;
  if (lhs.isNumber() && (op == "add" || op == "mul"))
    return rhs.isNumber() ? Size{0, op, {lhs, rhs}} : apply(op, rhs, lhs);
  if ((op == "eq" || op == "le") && lhs == rhs)
    return {1};
  return {0, op, {lhs, rhs}};
}

std::optional<int64_t> Size::evaluate(const Symbols &symbols) const {
  if (isNumber())
    return number;
  if (isSymbol())
    return symbols.contains(name) ? std::optional(symbols.at(name))
                                  : std::nullopt;
  std::optional<int64_t> lhs = operands[0].evaluate(symbols),
                         rhs = operands[1].evaluate(symbols);
  return lhs && rhs ? compute(name, *lhs, *rhs) : std::nullopt;
}

size_t Function::count(Role role) const {
  return std::ranges::count(values, role, &Value::role);
}

std::vector<size_t> Function::getWritten() const {
  std::vector<size_t> written;
  for (Role role : {Role::Output, Role::Inout})
    for (size_t index = 0; index < values.size(); ++index)
      if (values[index].role == role)
        written.push_back(index);
  return written;
}

Result<const Function *> Manifest::find(const std::string &name) const {
  if (name.empty() && functions.size() == 1)
    return &functions.front();
  std::string wanted = name.empty() ? "main" : name, known;
  for (const Function &function : functions) {
    if (function.name == wanted)
      return &function;
    known += (known.empty() ? "" : ", ") + function.name;
  }
  return Error{"no function @" + wanted +
               " was compiled; choose with --function among " + known};
}

std::string mlir::pcf::runtime::computeChecksum(std::string_view binary) {
  // FNV-1a.
  uint64_t hash = 0xCBF29CE484222325;
  for (unsigned char byte : binary)
    hash = (hash ^ byte) * 0x100000001B3;
  return std::to_string(hash);
}
