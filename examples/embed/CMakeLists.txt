cmake_minimum_required(VERSION 3.21)
project(embed LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)

set(PCF_GIT_URL "" CACHE STRING "Build pcf-mlir from this repository, instead of finding it installed")
if(PCF_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(pcf GIT_REPOSITORY ${PCF_GIT_URL} GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(pcf)
else()
  find_package(PCF REQUIRED CONFIG)
endif()

add_executable(host Host.cpp)
target_link_libraries(host PRIVATE PCF::PCFCompiler PCF::PCFEmulator)

enable_testing()
add_test(NAME tiles-and-checks COMMAND host ${CMAKE_CURRENT_SOURCE_DIR}/../gemm_bias_gelu.mlir)
