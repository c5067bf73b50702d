set(dir pcf/Dialect/PCF/IR)
pcf_tablegen(${dir}/PCFInterfaces.td
  ${dir}/PCFAttrInterfaces.h.inc -gen-attr-interface-decls
  ${dir}/PCFAttrInterfaces.cpp.inc -gen-attr-interface-defs
  ${dir}/PCFOpInterfaces.h.inc -gen-op-interface-decls
  ${dir}/PCFOpInterfaces.cpp.inc -gen-op-interface-defs)
pcf_dialect(${dir}/PCFOps.td ${dir}/PCF pcf)

set(dir pcf/Dialect/PCF/Transforms)
pcf_tablegen(${dir}/Passes.td ${dir}/Passes.h.inc "-gen-pass-decls -name=PCFTransforms")

set(dir pcf/Dialect/PCFGPU)
pcf_tablegen(${dir}/PCFGPUInterfaces.td
  ${dir}/PCFGPUInterfaces.h.inc -gen-attr-interface-decls
  ${dir}/PCFGPUInterfaces.cpp.inc -gen-attr-interface-defs)
pcf_tablegen(${dir}/PCFGPUAttrs.td
  ${dir}/PCFGPUEnums.h.inc -gen-enum-decls
  ${dir}/PCFGPUEnums.cpp.inc -gen-enum-defs)
pcf_dialect(${dir}/PCFGPUOps.td ${dir}/PCFGPU pcf_gpu)
