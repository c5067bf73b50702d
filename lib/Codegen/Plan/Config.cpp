#include "Codegen/Plan/Config.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::pcf;
namespace json = llvm::json;

constexpr std::pair<llvm::StringLiteral, DenseI64ArrayAttr PlanFields::*>
    kLists[] = {{"tile", &PlanFields::tile},
                {"waves", &PlanFields::waves},
                {"threads", &PlanFields::threads}};
constexpr std::pair<llvm::StringLiteral, std::optional<int64_t> PlanFields::*>
    kNumbers[] = {{"run", &PlanFields::run},
                  {"stages", &PlanFields::stages},
                  {"split_k", &PlanFields::split},
                  {"persistent", &PlanFields::workgroups},
                  {"stream_k", &PlanFields::streamK}};

static json::Object writePlan(const PlanFields &plan) {
  json::Object object;
  if (plan.strategy)
    object["strategy"] = stringifyStrategy(*plan.strategy);
  if (plan.instruction)
    object["instruction"] = debugString(plan.instruction);
  for (auto [key, field] : kLists)
    if (DenseI64ArrayAttr list = plan.*field)
      object[key] = json::Array(list.asArrayRef());
  for (auto [key, field] : kNumbers)
    if (std::optional<int64_t> number = plan.*field)
      object[key] = *number;
  return object;
}

json::Object KernelConfig::toJson() const {
  if (plans.empty())
    return {};
  json::Object object = writePlan(plans.front());
  object["kernel"] = kernel;
  if (form)
    object["form"] = *form;
  if (plans.size() > 1)
    object["other_roots"] = json::Array();
  for (const PlanFields &plan : llvm::drop_begin(plans))
    object.getArray("other_roots")->push_back(writePlan(plan));
  return object;
}

int64_t pcf::getForm(ArrayRef<KernelConfig> configs) {
  for (const KernelConfig &config : configs) {
    const PlanFields &plan = config.plans.front();
    if (config.form ||
        (!config.kernel.empty() && plan.strategy && plan.tile && plan.waves &&
         plan.stages && plan.split && plan.workgroups))
      return config.form.value_or(1);
  }
  return kForm;
}

namespace {
struct ConfigReader {
  LogicalResult readField(StringRef key, const json::Value &value,
                          PlanFields &plan);
  LogicalResult readPlan(const json::Value &value, KernelConfig &config);
  LogicalResult read(const json::Value &value);

  const Target &target;
  MLIRContext *context;
  function_ref<InFlightDiagnostic()> emitError;
  SmallVector<KernelConfig, 0> configs;
};
} // namespace

LogicalResult ConfigReader::readField(StringRef key, const json::Value &value,
                                      PlanFields &plan) {
  auto expect = [&](bool isValid, const Twine &what) -> LogicalResult {
    if (isValid)
      return success();
    return emitError() << "'" << key << "' must be " << what;
  };
  StringRef text = value.getAsString().value_or("");
  if (key == "strategy") {
    plan.strategy = pcf_gpu::symbolizeStrategy(text);
    return expect(plan.strategy.has_value(),
                  "matrix, reduce, parallel, rows or attention");
  }
  if (key == "instruction") {
    for (auto instruction : target.getInstructions(context))
      if (debugString(instruction) == text)
        plan.instruction = instruction;
    return expect(plan.instruction != nullptr,
                  "one of " + target.getChip().target +
                      "'s, as the report spells it");
  }
  for (auto [name, field] : kLists)
    if (key == name) {
      std::vector<int64_t> list;
      json::Path::Root path;
      bool isList = fromJSON(value, list, path);
      plan.*field = DenseI64ArrayAttr::get(context, list);
      return expect(isList, "a list of integers");
    }
  for (auto [name, field] : kNumbers)
    if (key == name) {
      plan.*field = value.getAsInteger();
      return expect((plan.*field).has_value(), "an integer");
    }
  return emitError() << "unknown key '" << key
                     << "'; start from a config of --report=json";
}

LogicalResult ConfigReader::readPlan(const json::Value &value,
                                     KernelConfig &config) {
  const json::Object *object = value.getAsObject();
  if (!object)
    return emitError()
           << "a config must be an object; take one from --report=json";
  PlanFields plan;
  bool isFirst = config.plans.empty();
  const json::Array *others = nullptr;
  for (const auto &[key, field] : *object) {
    if (isFirst && key == "kernel" && field.getAsString())
      config.kernel = field.getAsString().value_or("");
    else if (isFirst && key == "signature" && field.getAsString())
      config.signature = field.getAsString().value_or("");
    else if (isFirst && key == "form" && field.getAsInteger() >= 1 &&
             field.getAsInteger() <= kForm)
      config.form = field.getAsInteger();
    else if (isFirst && key == "other_roots" && field.getAsArray())
      others = field.getAsArray();
    else if (failed(readField(key, field, plan)))
      return failure();
  }
  config.plans.push_back(plan);
  return success(!others || llvm::all_of(*others, [&](const auto &other) {
    return succeeded(readPlan(other, config));
  }));
}

LogicalResult ConfigReader::read(const json::Value &value) {
  const json::Object *object = value.getAsObject();
  const json::Array *list =
      object ? object->getArray("kernels") : value.getAsArray();
  for (const json::Value &entry :
       list ? ArrayRef(list->data(), list->size()) : ArrayRef(value)) {
    const json::Value *nested =
        entry.getAsObject() ? entry.getAsObject()->get("config") : nullptr;
    if (failed(readPlan(nested ? *nested : entry, configs.emplace_back())))
      return failure();
  }
  return success();
}

/// Several passes read a config, but a pipe gives its text only once. So the
/// context keeps that.
static llvm::ErrorOr<std::string> readOnce(StringRef path,
                                           MLIRContext *context) {
  DialectResourceBlobManager &kept =
      DenseResourceElementsHandle::getManagerInterface(context)
          .getBlobManager();
  std::string key = ("pcf.config:" + path).str();
  if (auto *entry = kept.lookup(key)) {
    ArrayRef<char> text = entry->getBlob()->getData();
    return std::string(text.begin(), text.end());
  }
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return file.getError();
  StringRef text = (*file)->getBuffer();
  if (!llvm::sys::fs::is_regular_file(path))
    kept.insert(key, HeapAsmResourceBlob::allocateAndCopyInferAlign(
                         ArrayRef(text.data(), text.size())));
  return text.str();
}

FailureOr<SmallVector<KernelConfig, 0>>
pcf::readConfigs(StringRef path, const Target &target, MLIRContext *context,
                 function_ref<InFlightDiagnostic()> emitError) {
  // The parser recurses, so what cannot be a report's nesting never reaches it.
  constexpr int64_t kMaxNesting = 256;
  auto refuse = [&] { return emitError() << path << ": "; };
  llvm::ErrorOr<std::string> file = readOnce(path, context);
  if (!file)
    return refuse() << file.getError().message();
  StringRef text = *file;
  text.consume_front("\xEF\xBB\xBF");
  int64_t depth = 0;
  for (char letter : text) {
    depth +=
        StringRef("[{").contains(letter) - StringRef("]}").contains(letter);
    if (depth > kMaxNesting)
      return refuse() << "it nests deeper than the limit of " << kMaxNesting;
  }
  llvm::Expected<json::Value> value = json::parse(text);
  if (!value)
    return refuse() << "invalid JSON: " << toString(value.takeError());
  ConfigReader reader{target, context, refuse};
  if (failed(reader.read(*value)))
    return failure();
  return std::move(reader.configs);
}
