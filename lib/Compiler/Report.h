// What each kernel does, what bounds it, and why it was planned as it was.

#ifndef PCF_COMPILER_REPORT_H
#define PCF_COMPILER_REPORT_H

#include "Codegen/Plan/Config.h"
#include "Codegen/Plan/Roofline.h"
#include "Compiler/Pipeline.h"

namespace mlir::pcf {

/// What a kernel does for given sizes.
struct KernelCounts {
  Work work;
  Roofline roofline;
  /// With padding.
  double issuedMatrixFlops;
  /// The share of the main root's tiles that lies outside its loops.
  double padding;
  /// The share of the compute units that have a tile, over all rounds.
  double fill;
  /// The cost model's figure, with the launch.
  std::optional<double> estimatedSeconds;

  double getFlops() const {
    return Flops::sum(work.flops.matrix) + Flops::sum(work.flops.vector);
  }
  double getIntensity() const {
    return work.bytes ? getFlops() / work.bytes : 0;
  }
  StringRef getBound() const {
    return roofline.isMemoryBound() ? "memory" : "compute";
  }
};

KernelCounts countKernel(pcf_gpu::KernelOp kernel, SizeEvaluator &sizes,
                         const Target &target);

struct KernelReport {
  std::string name, function;
  Location loc;
  /// It has no plans if the kernel was written in PCF.
  KernelConfig config;
  /// The main root's tile as it is spoken of: MxNxK for a matrix kernel.
  std::string tile;
  /// What was fused into it or not, and why.
  SmallVector<StringRef> fusion;
  /// Nothing if the kernel was written in PCF, or its sizes are not known.
  std::optional<KernelCounts> counts;
  std::optional<int64_t> workgroups;
  int64_t waves;
  KernelUsage usage;
  /// Nothing if it is the driver that allocates registers.
  std::optional<int64_t> wavesPerSimd;
  /// The kernel in the binary, which equal ones share.
  std::string symbol;
  /// Empty if it joins the parts of the kernel before it.
  std::string signature;
  /// Its place among the launches of its function.
  int64_t launch;

  StringRef getStrategy() const;
  StringRef getReason() const;
  /// Empty if it has none.
  std::string getInstruction() const;
};

struct Report {
  const Target *target;
  SmallVector<KernelReport, 0> kernels;
  /// The functions whose work could not be counted.
  SmallVector<Location> unsized;

  /// `compiled` is a binary that has kept its plans.
  static FailureOr<Report> build(const Compiled &compiled,
                                 const CompileOptions &options);

  void warnOfSizes() const;
  /// Gives that warning too.
  void print(raw_ostream &out, ReportFormat format) const;
};

/// The plans of all kernels of `planned` that have any.
SmallVector<KernelConfig, 0> collectConfigs(ModuleOp planned,
                                            const CompileOptions &options);

/// As in `1.31 P`, for a unit to follow.
std::string formatQuantity(double value);

/// The facts of a row of the table, as a sentence.
std::string describe(const KernelReport &kernel);
void printTable(const Report &report, raw_ostream &out);
void printJson(const Report &report, raw_ostream &out);
void printChart(const Report &report, raw_ostream &out);

/// Prints the report of the input, or gives it as remarks if the options name
/// no format. Changes nothing.
std::unique_ptr<Pass> createReportPass(const CompileOptions &options);

} // namespace mlir::pcf

#endif // PCF_COMPILER_REPORT_H
