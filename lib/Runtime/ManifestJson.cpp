#include "Runtime/Manifest.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

using namespace mlir::pcf::runtime;
using Json = nlohmann::ordered_json;

constexpr int kNewestFormat = 2;
constexpr std::array<std::string_view, 5> kRoles{"input", "inout", "scalar",
                                                 "output", "workspace"};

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
  if (value.isZeroed)
    json["zeroed"] = true;
  for (const auto &[dim, reason] : value.shapeReasons)
    json["shape_reasons"][std::to_string(dim)] = reason;
}

static void to_json(Json &json, const Launch &launch) {
  json = {{"kernel", launch.kernel},
          {"grid", launch.grid},
          {"block", launch.block},
          {"args", launch.arguments}};
  if (launch.dynamicSharedBytes)
    json["dynamic_shared_bytes"] = launch.dynamicSharedBytes;
  if (launch.isEarly)
    json["early"] = true;
  if (launch.when != Size{1})
    json["when"] = launch.when;
}

static void to_json(Json &json, const TileMap &map) {
  json = {{"name", map.name},       {"value", map.value},
          {"offset", map.offset},   {"sizes", map.sizes},
          {"strides", map.strides}, {"box", map.box}};
}

static void to_json(Json &json, const Function &function) {
  json = {{"name", function.name},
          {"values", function.values},
          {"launches", function.launches}};
  if (!function.tileMaps.empty())
    json["tile_maps"] = function.tileMaps;
  for (const auto &[holds, message] : function.requirements)
    json["requires"].push_back({{"holds", holds}, {"message", message}});
}
// NOLINTEND(readability-identifier-naming)
} // namespace mlir::pcf::runtime

static bool compares(const Size &size) {
  return !size.operands.empty() &&
         (size.name == "eq" || size.name == "le" ||
          std::ranges::any_of(size.operands, compares));
}

/// Whether a reader of format 1 would misread it.
static bool needsSecondFormat(const Function &function) {
  return !function.requirements.empty() || !function.tileMaps.empty() ||
         std::ranges::any_of(function.values,
                             [](const Value &value) {
                               return std::ranges::any_of(value.shape,
                                                          compares);
                             }) ||
         std::ranges::any_of(function.launches, [](const Launch &launch) {
           return launch.when != Size{1} ||
                  std::ranges::any_of(launch.grid, compares);
         });
}

std::string Manifest::toJson() const {
  int format = std::ranges::any_of(functions, needsSecondFormat) ? 2 : 1;
  Json json{{"format", format}, {"target", target}, {"functions", functions}};
  if (!checksum.empty())
    json["checksum"] = checksum;
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

// The readers throw, as the JSON library does; `parse` catches both.

static void require(bool holds, const std::string &complaint) {
  if (!holds)
    throw std::runtime_error(complaint);
}

static const Json &getList(const Json &object, const char *key) {
  const Json &list = object.at(key);
  require(list.is_array(), "'" + std::string(key) + "' must be a list");
  return list;
}

static int64_t readCount(const Json &json, int64_t least, const char *key) {
  require(json.is_number_integer() && json >= least && json <= INT32_MAX,
          "'" + std::string(key) + "' is out of range");
  return json;
}

static Size readSize(const Json &json) {
  if (json.is_number_integer())
    return {json};
  if (json.is_string() && !json.get_ref<const std::string &>().empty())
    return {0, json};
  constexpr std::array kOperators{"add", "mul", "mod", "floordiv", "ceildiv",
                                  "min", "max", "eq",  "le"};
  require(json.is_array() && json.size() == 3 &&
              std::ranges::count(kOperators, json[0].get<std::string>()) != 0,
          "a size must be an integer, a symbol or [operator, size, size]");
  Size size{0, json[0]};
  size.operands.push_back(readSize(json[1]));
  size.operands.push_back(readSize(json[2]));
  return size;
}

static std::vector<Size> readSizes(const Json &object, const char *key) {
  std::vector<Size> sizes;
  for (const Json &size : getList(object, key))
    sizes.push_back(readSize(size));
  return sizes;
}

static Value readValue(const Json &json) {
  std::string name = json.at("name"), role = json.at("role"),
              type = json.at("type");
  size_t index = std::ranges::find(kRoles, role) - kRoles.begin();
  require(index < kRoles.size(), name + " has the unknown role '" + role + "'");
  Value value{name, static_cast<Role>(index), ElementType::find(type)};
  require(value.type, name + " has the unknown type '" + type + "'");
  if (value.role == Role::Scalar)
    return value;
  value.shape = readSizes(json, "shape");
  if (json.contains("strides"))
    value.strides = readSizes(json, "strides");
  require(value.strides.empty() || (value.isArgument() &&
                                    value.strides.size() == value.shape.size()),
          "the strides of " + name + " do not suit it");
  if (json.contains("max_leading_stride") && value.strides.size() > 1)
    value.maxLeadingStride =
        readCount(json["max_leading_stride"], 0, "max_leading_stride");
  if (json.contains("alignment"))
    value.alignment = readCount(json["alignment"], 1, "alignment");
  value.isZeroed = json.value("zeroed", false);
  Json reasons = json.value("shape_reasons", Json::object());
  for (const auto &[dim, reason] : reasons.items())
    value.shapeReasons[std::stoul(dim)] = reason;
  return value;
}

static Launch readLaunch(const Json &json) {
  Launch launch{json.at("kernel")};
  const Json &grid = getList(json, "grid"), &block = getList(json, "block");
  require(grid.size() == 3 && block.size() == 3,
          "the grid and the block of " + launch.kernel + " need three sizes");
  for (size_t dim = 0; dim < 3; ++dim) {
    launch.grid[dim] = readSize(grid[dim]);
    launch.block[dim] = readCount(block[dim], 1, "block");
  }
  getList(json, "args").get_to(launch.arguments);
  if (json.contains("dynamic_shared_bytes"))
    launch.dynamicSharedBytes =
        readCount(json["dynamic_shared_bytes"], 0, "dynamic_shared_bytes");
  launch.isEarly = json.value("early", false);
  if (json.contains("when"))
    launch.when = readSize(json["when"]);
  return launch;
}

static TileMap readTileMap(const Json &json) {
  TileMap map{json.at("name"), json.at("value"), readSize(json.at("offset")),
              readSizes(json, "sizes"), readSizes(json, "strides")};
  for (const Json &side : getList(json, "box"))
    map.box.push_back(readCount(side, 1, "box"));
  require(!map.box.empty() && map.sizes.size() == map.box.size() &&
              map.strides.size() == map.box.size(),
          map.name + " needs a size, a stride and a side for each dimension");
  return map;
}

static void checkSymbols(const Size &size,
                         const std::set<std::string> &symbols) {
  require(!size.isSymbol() || symbols.contains(size.name),
          "no argument gives the size '" + size.name + "'");
  for (const Size &operand : size.operands)
    checkSymbols(operand, symbols);
}

static void checkNames(const Function &function) {
  std::set<std::string> values, symbols;
  for (const Value &value : function.values) {
    require(values.insert(value.name).second,
            "two values are called " + value.name);
    if (value.isSymbol())
      symbols.insert(value.name);
    for (const auto *sizes : {&value.shape, &value.strides})
      for (const Size &size : *sizes)
        if (size.isSymbol() && value.isArgument())
          symbols.insert(size.name);
  }
  for (const Value &value : function.values)
    for (const auto *sizes : {&value.shape, &value.strides})
      for (const Size &size : *sizes)
        checkSymbols(size, symbols);
  for (const Requirement &requirement : function.requirements)
    checkSymbols(requirement.holds, symbols);
  for (const TileMap &map : function.tileMaps) {
    require(std::ranges::count(function.values, map.value, &Value::name) &&
                values.insert(map.name).second,
            map.name + " needs a name of its own, and a value");
    checkSymbols(map.offset, symbols);
    for (const auto *sizes : {&map.sizes, &map.strides})
      for (const Size &size : *sizes)
        checkSymbols(size, symbols);
  }
  for (const Launch &launch : function.launches) {
    for (const Size &size : launch.grid)
      checkSymbols(size, symbols);
    checkSymbols(launch.when, symbols);
    for (const std::string &name : launch.arguments)
      require(values.contains(name) || symbols.contains(name),
              launch.kernel + " takes '" + name +
                  "', which is no value or symbol");
  }
}

static Function readFunction(const Json &json) {
  Function function{json.at("name")};
  // Arguments, outputs and workspaces each keep their order.
  std::multimap<Role, Value> values;
  for (const Json &entry : getList(json, "values")) {
    Value value = readValue(entry);
    values.emplace(std::max(value.role, Role::Scalar), value);
  }
  for (const auto &entry : values)
    function.values.push_back(entry.second);
  for (const Json &launch : getList(json, "launches"))
    function.launches.push_back(readLaunch(launch));
  if (json.contains("requires"))
    for (const Json &entry : getList(json, "requires"))
      function.requirements.push_back(
          {readSize(entry.at("holds")), entry.at("message")});
  if (json.contains("tile_maps"))
    for (const Json &map : getList(json, "tile_maps"))
      function.tileMaps.push_back(readTileMap(map));
  checkNames(function);
  return function;
}

Result<Manifest> Manifest::parse(std::string_view text) {
  try {
    Json json = Json::parse(text, [](int depth, Json::parse_event_t, Json &) {
      constexpr int kMaxDepth = 2048;
      if (depth > kMaxDepth)
        require(false, "it nests too deeply");
      return true;
    });
    if (int64_t format = readCount(json.at("format"), 1, "format");
        format > kNewestFormat)
      return Error{"the manifest has format " + std::to_string(format) +
                   ", which is newer than this runtime; update pcf-mlir"};
    Manifest manifest{json.at("target"), {}, json.value("checksum", "")};
    for (const Json &function : getList(json, "functions"))
      manifest.functions.push_back(readFunction(function));
    return manifest;
  } catch (const std::exception &error) {
    return Error{"the manifest is damaged: " + std::string(error.what()) +
                 "; compile the program again"};
  }
}
