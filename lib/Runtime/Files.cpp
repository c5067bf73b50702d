#include "Runtime/Files.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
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
  return path == "-" || (fs::exists(status) && !fs::is_regular_file(status));
}

static bool write(const std::string &path, const std::string &contents) {
  if (path == "-")
    return (std::cout << contents << std::flush).good();
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  return file.good();
}

std::optional<Error>
mlir::pcf::runtime::writeFiles(const std::vector<OutputFile> &files) {
  std::optional<Error> error;
  auto fail = [&](const std::string &path) {
    error = Error{"cannot write " + path + ": " + std::strerror(errno)};
  };
  std::vector<std::pair<std::string, std::string>> moves;
  for (const auto &[path, contents] : files) {
    std::string first = path;
    if (!isStream(path)) {
      first += ".tmp" + std::to_string(getpid()) + "-" +
               std::to_string(moves.size());
      moves.emplace_back(first, path);
    }
    if (!write(first, contents)) {
      fail(path);
      break;
    }
  }
  for (const auto &[temporary, path] : moves) {
    if (!error && std::rename(temporary.c_str(), path.c_str()) != 0)
      fail(path);
    if (error)
      unlink(temporary.c_str());
  }
  return error;
}
