#include "Runtime/Report.h"

#include "Runtime/Files.h"

#include <nlohmann/json.hpp>

using namespace mlir::pcf;
using namespace mlir::pcf::runtime;
using Json = nlohmann::ordered_json;

static ReportedKernel readKernel(const Json &json) {
  ReportedKernel kernel{json.at("launch")};
  if (const Json &seconds = json.at("roofline_seconds"); !seconds.is_null())
    kernel.rooflineSeconds = seconds;
  if (const Json &signature = json.at("signature"); !signature.is_null())
    kernel.signature = signature;
  if (Json config = json.at("config");
      !config.empty() && !kernel.signature.empty()) {
    config.erase("kernel");
    config["signature"] = kernel.signature;
    kernel.config = config.dump();
  }
  return kernel;
}

Result<std::vector<ReportedKernel>>
runtime::readReport(const std::string &path, const Function &function) {
  Result<std::string> text = readFile(path);
  if (!text)
    return text.error();
  auto refuse = [&](const std::string &reason) {
    return Error{path + " is no report of this binary: " + reason +
                 "; compile the program again"};
  };
  try {
    Json report =
        Json::parse(*text, [](int depth, Json::parse_event_t, Json &) {
          constexpr int kMaxDepth = 16;
          return depth < kMaxDepth;
        });
    std::vector<ReportedKernel> kernels;
    for (const Json &json : report.at("kernels")) {
      if (json.at("function") != function.name)
        continue;
      size_t launch = kernels.emplace_back(readKernel(json)).launch;
      if (launch >= function.launches.size() ||
          json.at("symbol") != function.launches[launch].kernel)
        return refuse("its kernels are others");
    }
    return kernels;
  } catch (const std::exception &error) {
    return refuse(error.what());
  }
}
