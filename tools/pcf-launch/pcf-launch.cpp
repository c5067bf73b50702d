#include "Kernels.h"
#include "Runtime/Case.h"
#include "Runtime/Timing.h"
#include "Runtime/Trial.h"

#include <algorithm>
#include <charconv>
#include <csignal>
#include <getopt.h>
#include <iomanip>
#include <iostream>
#include <sstream>

using namespace mlir::pcf::runtime;

constexpr std::string_view kHelp =
    R"(Runs a compiled program on a GPU, and checks and times it

usage: pcf-launch BINARY [options]     The manifest is BINARY.json
       pcf-launch FOLDER --tune=CONFIG [options]

  --function=NAME     @main, or the only one, by default
  --input=X.npy       The next argument; all are random if none is given
  --output=Y.npy      Where to save the next result, or written memref
  --shapes=SIZES      The sizes of random arguments, as in "70x37 37x50 -"
  --seed=N            The seed of random arguments
  --full-precision    Random floats use all of their mantissa, not just quarters
  --case=FOLDER       Take the arguments that pcf-run --save-case left, and check the results
  --repeat=N          Run and check so many times
  --time              Print the median time of a call, with cold caches
  --kernels[=REPORT]  Also list the time of each kernel, beside its bound from a JSON report
  --tune=CONFIG       Time what pcf-compile --candidates left in FOLDER, and save each kernel's
                      fastest plan for --config
  --help, --version
)";

namespace {
struct Options {
  std::string binary, function, savedCase, tunedPath;
  DataOptions data;
  uint64_t repeats = 1;
  bool times = false;
  /// Set if kernels are to be listed. It may be empty.
  std::optional<std::string> reportPath;
  /// What to print instead of running.
  std::string_view answer;
};
} // namespace

static std::optional<Error> parseNumber(std::string_view text, uint64_t least,
                                        uint64_t &number) {
  auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end() && number >= least)
    return std::nullopt;
  return Error{"'" + std::string(text) + "' is no whole number of at least " +
               std::to_string(least)};
}

static Result<Options> parseOptions(int argc, char **argv) {
  constexpr option kOptions[] = {{"function", required_argument, nullptr, 'f'},
                                 {"input", required_argument, nullptr, 'i'},
                                 {"output", required_argument, nullptr, 'o'},
                                 {"shapes", required_argument, nullptr, 's'},
                                 {"seed", required_argument, nullptr, 'e'},
                                 {"full-precision", no_argument, nullptr, 'p'},
                                 {"case", required_argument, nullptr, 'c'},
                                 {"repeat", required_argument, nullptr, 'r'},
                                 {"time", no_argument, nullptr, 't'},
                                 {"kernels", optional_argument, nullptr, 'k'},
                                 {"tune", required_argument, nullptr, 'u'},
                                 {"help", no_argument, nullptr, 'h'},
                                 {"version", no_argument, nullptr, 'v'},
                                 {}};
  Options options;
  std::optional<Error> error;
  while (!error && options.answer.empty()) {
    switch (getopt_long(argc, argv, "h", kOptions, nullptr)) {
    case 'f':
      options.function = optarg;
      break;
    case 'i':
      options.data.inputs.emplace_back(optarg);
      break;
    case 'o':
      options.data.outputs.emplace_back(optarg);
      break;
    case 's':
      options.data.shapes = optarg;
      break;
    case 'e':
      error = parseNumber(optarg, 0, options.data.seed);
      break;
    case 'p':
      options.data.fullPrecision = true;
      break;
    case 'c':
      options.savedCase = optarg;
      break;
    case 'r':
      error = parseNumber(optarg, 1, options.repeats);
      break;
    case 't':
      options.times = true;
      break;
    case 'k':
      options.times = true;
      options.reportPath = optarg ? optarg : "";
      break;
    case 'u':
      options.tunedPath = optarg;
      break;
    case 'h':
      options.answer = kHelp;
      break;
    case 'v':
      options.answer = "pcf-mlir " PCF_VERSION "\n";
      break;
    case -1:
      if (optind + 1 != argc)
        return Error{"name one binary; see --help"};
      if (!options.savedCase.empty() &&
          (!options.data.inputs.empty() || !options.data.shapes.empty()))
        return Error{
            "--case has its own arguments; leave out --input and --shapes"};
      if (!options.tunedPath.empty() && !options.data.outputs.empty())
        return Error{"--tune saves no results; leave out --output"};
      if (std::ranges::any_of(options.data.outputs, isStandardOutput) &&
          (options.times || !options.savedCase.empty()))
        return Error{
            "--case and --time have standard output; name a file for --output"};
      options.binary = argv[optind];
      return options;
    default:
      return Error{"see --help for the options"};
    }
  }
  return error ? Result<Options>(*error) : options;
}

static Result<Program> load(const std::string &path) {
  Result<std::string> binary = readFile(path);
  Result<std::string> json = binary ? readFile(path + ".json") : binary.error();
  if (!json)
    return json.error();
  Result<Manifest> manifest = Manifest::parse(*json);
  if (!manifest)
    return Error{path + ".json: " + manifest.error().message};
  return Program::load(*binary, std::move(*manifest));
}

/// Runs with fresh arguments, and checks the results if there is a case.
static Result<Call> runOnce(const Program &program, const Function &function,
                            Options options) {
  std::vector<Expected> expected;
  if (!options.savedCase.empty()) {
    options.data.inputs = getCaseInputs(options.savedCase, function);
    auto read = readExpected(options.savedCase, function);
    if (!read)
      return read.error();
    expected = std::move(*read);
  }
  Result<Call> call = prepareCall(function, options.data);
  if (!call)
    return call;
  std::optional<Error> error = runOnGpu(program, *call);
  if (!error && !options.savedCase.empty())
    error = findMismatch(*call, expected);
  return error ? Result<Call>(*error) : std::move(call);
}

namespace {
struct Outcome {
  /// The call refers to its manifest.
  Program program;
  Call call;
};
} // namespace

static Result<Outcome> tryBinary(const std::string &path,
                                 const Options &options) {
  Result<Program> program = load(path);
  auto function =
      program ? program->getManifest().find(options.function) : program.error();
  if (!function)
    return function.error();
  Result<Call> call = runOnce(*program, **function, options);
  for (uint64_t done = 1; call && done < options.repeats; ++done)
    call = runOnce(*program, **function, options);
  if (!call)
    return call.error();
  if (!options.savedCase.empty())
    std::cout << "check passed: @" << (*function)->name
              << " matches the reference\n";
  if (options.times) {
    Result<double> seconds = timeOnGpu(*program, *call);
    if (!seconds)
      return seconds.error();
    std::cout << std::fixed << std::setprecision(2) << *seconds * 1e6 << " us  "
              << path << '\n';
  }
  if (options.reportPath)
    if (auto error = listKernels(*program, *call, *options.reportPath))
      return *error;
  return Outcome{std::move(*program), std::move(*call)};
}

/// What running the binary at `path` has read, which no output may replace.
static std::vector<std::string> listInputs(const std::string &path,
                                           const Function &function,
                                           const Options &options) {
  std::vector<std::string> inputs =
      options.savedCase.empty() ? getKeptInputs(function, options.data)
                                : getCaseInputs(options.savedCase, function);
  inputs.insert(inputs.end(),
                {path, path + ".json", options.reportPath.value_or("")});
  return inputs;
}

static std::optional<Error> tune(const Options &options) {
  Result<std::string> list = readFile(options.binary + "/candidates.txt");
  if (!list)
    return Error{list.error().message +
                 "; --tune takes a folder from pcf-compile --candidates"};
  std::optional<std::vector<Expected>> expected;
  Tuner tuner;
  std::vector<std::string> inputs{options.binary + "/candidates.txt"};
  std::istringstream names(*list);
  for (std::string name; names >> name;) {
    std::string path = options.binary + "/" + name;
    Result<Outcome> outcome = tryBinary(path, options);
    if (!outcome)
      return Error{path + ": " + outcome.error().message};
    std::ranges::move(listInputs(path, *outcome->call.function, options),
                      std::back_inserter(inputs));
    // Another order of a sum can round an intermediate result another way.
    if (auto error =
            expected ? findMismatch(outcome->call, *expected) : std::nullopt) {
      std::cerr << "warning: " << path
                << " is left out, since it differs from the first candidate: "
                << error->message << '\n';
      continue;
    }
    if (auto error = tuner.add(outcome->program, outcome->call, path))
      return error;
    if (expected)
      continue;
    expected.emplace();
    for (size_t value : outcome->call.function->getWritten())
      expected->push_back({std::move(outcome->call.arrays[value])});
  }
  if (!expected)
    return Error{options.binary + " lists no candidate; compile them again"};
  return writeFiles({{options.tunedPath, tuner.finish()}}, inputs);
}

static std::optional<Error> run(const Options &options) {
  if (!options.answer.empty())
    return writeFiles({{"-", std::string(options.answer)}});
  if (!options.tunedPath.empty())
    return tune(options);
  Result<Outcome> outcome = tryBinary(options.binary, options);
  return outcome ? writeFiles(getOutputFiles(outcome->call, options.data),
                              listInputs(options.binary,
                                         *outcome->call.function, options))
                 : outcome.error();
}

int main(int argc, char **argv) {
  std::signal(SIGPIPE, SIG_IGN);
  Result<Options> options = parseOptions(argc, argv);
  std::optional<Error> error = options ? run(*options) : options.error();
  // What has been printed must have arrived.
  if (!error)
    error = writeFiles({{"-", ""}});
  if (error)
    std::cerr << "error: " << error->message << '\n';
  return error ? 1 : 0;
}
