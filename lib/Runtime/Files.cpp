#include "Runtime/Files.h"

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <set>
#include <unistd.h>

using namespace mlir::pcf::runtime;
namespace fs = std::filesystem;

Result<std::string> mlir::pcf::runtime::readFile(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  std::string contents, block(1 << 16, 0);
  while (file.read(block.data(), std::ssize(block)).gcount())
    contents.append(block, 0, file.gcount());
  if (!file.eof())
    return Error{"cannot read " + path + ": " + std::strerror(errno)};
  return contents;
}

bool mlir::pcf::runtime::isStream(const std::string &path) {
  std::error_code error;
  fs::file_status status = fs::status(path, error);
  return path == "-" || path.starts_with("/dev/std") ||
         path.starts_with("/dev/fd/") ||
         (fs::exists(status) && !fs::is_regular_file(status));
}

bool mlir::pcf::runtime::isStandardOutput(const std::string &path) {
  return path == "-" || path == "/dev/stdout" || path == "/dev/fd/1";
}

static bool write(const std::string &path, const std::string &contents) {
  if (path == "-")
    return (std::cout << contents << std::flush).good();
  // A shell may have opened a file for a stream, to append to it.
  std::ofstream file(path,
                     std::ios::binary |
                         (isStream(path) ? std::ios::app : std::ios::trunc));
  file << contents;
  file.close();
  return file.good();
}

static Error describeFailure(const std::string &path) {
  return {"cannot write " + (path == "-" ? "standard output" : path) + ": " +
          std::strerror(errno)};
}

/// The file at the end of the links. It need not exist.
static fs::path follow(fs::path path) {
  constexpr int kMaxLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMaxLinks && fs::is_symlink(path, error); ++links)
    path = path.parent_path() / fs::read_symlink(path, error);
  return path;
}

static volatile std::sig_atomic_t heldSignal = 0;

namespace {
/// Keeps the signals that end a process waiting, whichever thread gets them.
class SignalHold {
public:
  SignalHold() {
    struct sigaction hold{};
    hold.sa_handler = [](int number) { heldSignal = number; };
    for (auto &[number, usual] : actions)
      sigaction(number, &hold, &usual);
  }
  SignalHold(const SignalHold &) = delete;
  SignalHold &operator=(const SignalHold &) = delete;
  ~SignalHold() {
    for (auto &[number, usual] : actions)
      sigaction(number, &usual, nullptr);
    // A file that is too large has been reported as such.
    if (heldSignal && heldSignal != SIGXFSZ)
      std::raise(heldSignal);
    heldSignal = 0;
  }

private:
  std::map<int, struct sigaction> actions{
      {SIGHUP, {}}, {SIGINT, {}}, {SIGQUIT, {}}, {SIGTERM, {}}, {SIGXFSZ, {}}};
};
} // namespace

static std::optional<Error> replaceFiles(const std::vector<OutputFile> &files) {
  SignalHold hold;
  std::optional<Error> error;
  std::vector<std::pair<std::string, std::string>> moves;
  for (const auto &[path, contents] : files) {
    if (error || isStream(path))
      continue;
    fs::path target = follow(path);
    std::string temporary =
        target.parent_path() / (".pcf" + std::to_string(getpid()) + "-" +
                                std::to_string(moves.size()) + ".tmp");
    moves.emplace_back(temporary, target);
    if (!write(temporary, contents))
      error = describeFailure(path);
    std::error_code missing;
    if (fs::file_status old = fs::status(target, missing); !missing)
      fs::permissions(temporary, old.permissions(), missing);
  }
  for (const auto &[temporary, path] : moves) {
    if (!error && std::rename(temporary.c_str(), path.c_str()) != 0)
      error = describeFailure(path);
    if (error)
      unlink(temporary.c_str());
  }
  return error;
}

std::optional<Error>
mlir::pcf::runtime::writeFiles(const std::vector<OutputFile> &files,
                               const std::vector<std::string> &inputs) {
  std::error_code missing;
  for (const OutputFile &file : files)
    for (const std::string &input : inputs)
      if (!isStream(file.path) &&
          fs::equivalent(file.path, input == "-" ? "/dev/stdin" : input,
                         missing))
        return Error{"writing " + file.path + " would overwrite the input " +
                     input + "; choose another name for the output"};
  std::set<fs::path> targets;
  for (const OutputFile &file : files)
    if (!isStream(file.path) &&
        !targets
             .insert(fs::weakly_canonical(
                 fs::absolute(follow(file.path), missing), missing))
             .second &&
        !missing)
      return Error{"two outputs would go to " + file.path +
                   "; give each a name of its own"};
  // A stream can block, so no temporary file must be waiting for it.
  for (const auto &[path, contents] : files)
    if (isStream(path) && !write(path, contents))
      return describeFailure(path);
  return replaceFiles(files);
}
