#include "Runtime/Manifest.h"

#include <algorithm>
#include <nlohmann/json.hpp>

using namespace mlir::pcf::runtime;
using Json = nlohmann::ordered_json;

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

namespace mlir::pcf::runtime {
// NOLINTBEGIN(readability-identifier-naming): the JSON library looks for these.
static void to_json(Json &json, const Size &size) {
  if (size.isNumber())
    json = size.number;
  else if (size.isSymbol())
    json = size.name;
  else
    json = Json::array({size.name, size.operands[0], size.operands[1]});
}

static void to_json(Json &json, const Value &value) {
  constexpr std::array kRoles{"input", "inout", "scalar", "output",
                              "workspace"};
  json = {{"name", value.name},
          {"role", kRoles[static_cast<size_t>(value.role)]},
          {"type", value.type->name}};
  if (value.role != Role::Scalar)
    json["shape"] = value.shape;
  if (!value.strides.empty())
    json["strides"] = value.strides;
  if (value.maxLeadingStride)
    json["max_leading_stride"] = *value.maxLeadingStride;
  if (value.alignment != kUsualAlignment)
    json["alignment"] = value.alignment;
}

static void to_json(Json &json, const Launch &launch) {
  json = {{"kernel", launch.kernel},
          {"grid", launch.grid},
          {"block", launch.block},
          {"args", launch.arguments}};
}

static void to_json(Json &json, const Function &function) {
  json = {{"name", function.name},
          {"values", function.values},
          {"launches", function.launches}};
}
// NOLINTEND(readability-identifier-naming)
} // namespace mlir::pcf::runtime

std::string Manifest::toJson() const {
  Json json{{"format", 1}, {"target", target}, {"functions", functions}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}
