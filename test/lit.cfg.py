# ruff: noqa: F821
import ctypes.util
import os
import shutil
import sys

import lit.formats

config.name = "pcf"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "benchmarks", "lib", "lint", "unit"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.pcf_binary_dir, "test")
config.environment["PATH"] = os.pathsep.join(
    [
        os.path.join(config.pcf_binary_dir, "bin"),
        config.llvm_tools_dir,
        os.path.dirname(config.cmake),
        os.path.join(config.test_source_root, "lib"),
        os.environ["PATH"],
    ]
)
stand_ins = os.path.join(config.test_exec_root, "stand-ins")
config.substitutions += [
    ("%{source}", config.pcf_source_dir),
    ("%{build}", config.pcf_binary_dir),
    ("%{corpus}", os.path.join(config.test_source_root, "e2e", "Inputs")),
    ("%{stand-ins}", stand_ins),
    ("%{with-driver}", f"env LD_LIBRARY_PATH={stand_ins}"),
    ("%{compilers}", config.compilers),
    ("%python", sys.executable),
]
# Only an instrumented program can load an instrumented library.
if not config.is_sanitized:
    config.available_features.add("plain-libraries")
if os.path.exists(os.path.join(config.pcf_binary_dir, "lib", "PCFPlugin.so")):
    config.available_features.add("plugin")
if not ctypes.util.find_library("amdhip64"):
    config.available_features.add("no-hip")
if not ctypes.util.find_library("cuda"):
    config.available_features.add("no-cuda")
if os.path.exists("/usr/local/cuda/nvvm/libdevice"):
    config.available_features.add("libdevice")
ptxas = shutil.which("ptxas") or shutil.which("/usr/local/cuda/bin/ptxas")
if ptxas:
    config.available_features.add("ptxas")
    config.substitutions.append(("%{ptxas}", ptxas))
