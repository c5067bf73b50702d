#include "Kernels.h"
#include "Runtime/Timing.h"

#include <iomanip>
#include <iostream>

using namespace mlir::pcf;
using namespace mlir::pcf::runtime;

static std::ostream &printTime(double seconds) {
  return std::cout << std::fixed << std::setprecision(2) << std::setw(10)
                   << seconds * 1e6 << " us  ";
}

std::optional<Error> runtime::listKernels(const Program &program,
                                          const Call &call,
                                          const std::string &reportPath) {
  const std::vector<Launch> &launches = call.function->launches;
  auto report = reportPath.empty() ? std::vector<ReportedKernel>()
                                   : readReport(reportPath, *call.function);
  if (!report)
    return report.error();
  std::map<size_t, std::optional<double>> bounds;
  for (const ReportedKernel &kernel : *report)
    bounds[kernel.launch] = kernel.rooflineSeconds;

  std::map<std::string, int> counts;
  std::vector<LaunchRange> firsts;
  for (size_t launch = 0; launch < launches.size(); ++launch)
    if (call.isLaunched(launch) && ++counts[launches[launch].kernel] == 1)
      firsts.push_back({launch, launch + 1});
  return timeParts(program, call, firsts, [&](size_t part, double seconds) {
    const std::string &kernel = launches[firsts[part].first].kernel;
    printTime(seconds) << kernel << " x" << counts[kernel];
    if (std::optional<double> bound = bounds[firsts[part].first])
      std::cout << ", at least " << *bound * 1e6 << " us by the roofline";
    std::cout << '\n' << std::flush;
  });
}

std::optional<Error> Tuner::add(const Program &program, const Call &call,
                                const std::string &path) {
  auto report = readReport(path + ".report.json", *call.function);
  if (!report)
    return report.error();
  std::vector<LaunchRange> parts;
  std::vector<const ReportedKernel *> kernels;
  for (const ReportedKernel &kernel : *report) {
    // A kernel that joins parts counts with the one that makes them.
    if (kernel.signature.empty() && !parts.empty() &&
        parts.back().end == kernel.launch)
      ++parts.back().end;
    if (kernel.config.empty() || !call.isLaunched(kernel.launch) ||
        !tried.insert(kernel.config).second)
      continue;
    parts.push_back({kernel.launch, kernel.launch + 1});
    kernels.push_back(&kernel);
  }
  return timeParts(program, call, parts, [&](size_t part, double seconds) {
    Choice choice{seconds, call.function->launches[parts[part].first].kernel,
                  path, kernels[part]->config};
    printTime(seconds) << path << "  " << choice.kernel << " (" << part + 1
                       << " of " << parts.size() << ")\n"
                       << std::flush;
    auto [known, isNew] = fastest.try_emplace(kernels[part]->signature, choice);
    if (seconds < known->second.seconds)
      known->second = choice;
  });
}

std::string Tuner::finish() const {
  std::string list;
  for (const auto &[signature, choice] : fastest) {
    std::cout << "fastest: " << choice.path << " for " << choice.kernel << '\n';
    list += (list.empty() ? "" : ",\n ") + choice.config;
  }
  std::cout << std::flush;
  return "[" + list + "]\n";
}
