# ruff: noqa: F821
import os
import sys

import lit.formats

config.name = "pcf"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "benchmarks", "lib", "unit"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.pcf_binary_dir, "test")
config.environment["PATH"] = os.pathsep.join(
    [
        os.path.join(config.pcf_binary_dir, "bin"),
        config.llvm_tools_dir,
        os.path.join(config.test_source_root, "lib"),
        os.environ["PATH"],
    ]
)
config.substitutions += [
    ("%{source}", config.pcf_source_dir),
    ("%{build}", config.pcf_binary_dir),
    ("%{corpus}", os.path.join(config.test_source_root, "e2e", "Inputs")),
    ("%python", sys.executable),
]
