#include "Compiler/Report.h"

#include "mlir/Support/DebugStringHelper.h"

using namespace mlir;
using namespace mlir::pcf;
namespace json = llvm::json;

/// A count is written as an integer, as far as readers can take one.
static json::Value writeCount(double count) {
  return count < 0x1p63 ? json::Value(static_cast<int64_t>(count)) : count;
}

static json::Object writeFlops(const Flops::ByType &flops) {
  json::Object object;
  for (auto [type, count] : flops)
    object[debugString(type)] = writeCount(count);
  return object;
}

static void printKernel(const KernelReport &kernel, json::OStream &out) {
  auto orNull = [](const std::string &text) {
    return text.empty() ? json::Value(nullptr) : text;
  };
  out.attribute("name", kernel.name);
  out.attribute("function", json::isUTF8(kernel.function)
                                ? kernel.function
                                : json::fixUTF8(kernel.function));
  out.attribute("symbol", kernel.symbol);
  out.attribute("launch", kernel.launch);
  out.attribute("signature", orNull(kernel.signature));
  out.attribute("strategy", kernel.getStrategy());
  out.attribute("reason", json::isUTF8(kernel.getReason())
                              ? kernel.getReason().str()
                              : json::fixUTF8(kernel.getReason()));
  out.attribute("fusion", json::Array(kernel.fusion));
  out.attribute("tile", orNull(kernel.tile));
  out.attribute("instruction", orNull(kernel.getInstruction()));

  auto counted = [&](StringRef key,
                     function_ref<json::Value(const KernelCounts &)> get) {
    out.attribute(key, kernel.counts ? get(*kernel.counts) : nullptr);
  };
  counted("flops", [](auto &counts) {
    return json::Object{{"matrix", writeFlops(counts.work.flops.matrix)},
                        {"vector", writeFlops(counts.work.flops.vector)}};
  });
  counted("bytes", [](auto &counts) { return writeCount(counts.work.bytes); });
  counted("partial_sum_bytes",
          [](auto &counts) { return writeCount(counts.work.partialBytes); });
  counted("issued_matrix_flops",
          [](auto &counts) { return writeCount(counts.issuedMatrixFlops); });
  counted("intensity", [](auto &counts) { return counts.getIntensity(); });
  counted("bound", [](auto &counts) { return counts.getBound(); });
  counted("roofline_seconds",
          [](auto &counts) { return counts.roofline.getSeconds(); });
  counted("estimated_seconds",
          [](auto &counts) { return counts.estimatedSeconds; });
  counted("padding", [](auto &counts) { return counts.padding; });
  counted("fill", [](auto &counts) { return counts.fill; });

  out.attribute("workgroups", kernel.workgroups);
  out.attribute("waves_per_workgroup", kernel.waves);
  out.attribute("lds_bytes", kernel.usage.sharedBytes);
  for (auto [key, count] : {std::pair("vgprs", kernel.usage.registers),
                            std::pair("spills", kernel.usage.spills)})
    out.attribute(key, kernel.wavesPerSimd ? json::Value(count) : nullptr);
  out.attribute("waves_per_simd", kernel.wavesPerSimd);
  out.attribute("config", kernel.config.toJson());
}

void pcf::printJson(const Report &report, raw_ostream &out) {
  json::OStream stream(out, /*IndentSize=*/2);
  stream.object([&] {
    stream.attribute("format", 1);
    stream.attribute("target", report.target->getChip().target);
    stream.attribute("chip", report.target->getChip().name);
    stream.attributeArray("kernels", [&] {
      for (const KernelReport &kernel : report.kernels)
        stream.object([&] { printKernel(kernel, stream); });
    });
  });
  out << '\n';
}
