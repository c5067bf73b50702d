# The manual's reference pages. `PCFReference` generates them in the build folder,
# where a test compares them; `pcf-docs` copies them into the manual.
add_custom_target(PCFReference)
set(reference_dir ${PROJECT_BINARY_DIR}/reference)
file(MAKE_DIRECTORY ${reference_dir})

function(pcf_reference_page page source)
  set(LLVM_TARGET_DEFINITIONS ${PROJECT_SOURCE_DIR}/${source})
  mlir_tablegen(reference/${page}.md ${ARGN})
  add_custom_target(PCFReference_${page} DEPENDS ${TABLEGEN_OUTPUT})
  add_dependencies(PCFReference PCFReference_${page})
  set(reference_pages ${reference_pages} ${reference_dir}/${page}.md PARENT_SCOPE)
endfunction()

pcf_reference_page(pcf include/pcf/Dialect/PCF/IR/PCFOps.td -gen-dialect-doc -dialect=pcf)
pcf_reference_page(pcf-scopes include/pcf/Dialect/PCF/IR/PCFInterfaces.td -gen-attr-interface-docs)
pcf_reference_page(pcf-gpu include/pcf/Dialect/PCFGPU/PCFGPUOps.td -gen-dialect-doc -dialect=pcf_gpu)
pcf_reference_page(dialect-passes include/pcf/Dialect/PCF/Transforms/Passes.td -gen-pass-doc)
pcf_reference_page(transform-ops lib/Dialect/PCF/Transforms/TransformOps.td -gen-op-doc)
pcf_reference_page(codegen-passes lib/Codegen/Passes.td -gen-pass-doc)
pcf_reference_page(lowering-passes lib/Conversion/Passes.td -gen-pass-doc)

pcf_tool(pcf-list-instructions test/lib/ListInstructions.cpp LINK PCFCompiler)
add_custom_command(OUTPUT ${reference_dir}/instructions.md
  COMMAND pcf-list-instructions > ${reference_dir}/instructions.md DEPENDS pcf-list-instructions)
add_custom_target(PCFReference_instructions DEPENDS ${reference_dir}/instructions.md)
add_dependencies(PCFReference PCFReference_instructions)
list(APPEND reference_pages ${reference_dir}/instructions.md)

add_custom_target(pcf-docs
  COMMAND ${CMAKE_COMMAND} -E copy ${reference_pages} ${PROJECT_SOURCE_DIR}/python-free-docs/reference
  DEPENDS PCFReference)
