# Every target of the project is made by a function of this file.

# TableGen takes its include path from the directory, not from a target.
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${LLD_INCLUDE_DIRS}
  ${PROJECT_BINARY_DIR}/include ${PROJECT_BINARY_DIR}/lib)
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib)

add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)
if(PCF_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(PCF_ASSERTIONS)
  add_compile_options(-UNDEBUG)
endif()
if(PCF_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=vptr,function
    -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Without this, ccache misses on every file that uses the precompiled header.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

add_custom_target(PCFGenerated)

# pcf_tablegen(<source.td> <output> <flags> [<output> <flags>]...), with flags joined by spaces.
function(pcf_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    cmake_path(GET output PARENT_PATH folder)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
    mlir_tablegen(${output} ${flags})
  endwhile()
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME parent)
  string(MAKE_C_IDENTIFIER PCFGenerate_${parent}_${source} name)
  add_custom_target(${name} DEPENDS ${TABLEGEN_OUTPUT})
  add_dependencies(PCFGenerated ${name})
endfunction()

# pcf_dialect(<source.td> <prefix of the outputs> <namespace>)
function(pcf_dialect source prefix namespace)
  pcf_tablegen(${source}
    ${prefix}Dialect.h.inc "-gen-dialect-decls -dialect=${namespace}"
    ${prefix}Dialect.cpp.inc "-gen-dialect-defs -dialect=${namespace}"
    ${prefix}Attrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=${namespace}"
    ${prefix}Attrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=${namespace}"
    ${prefix}Types.h.inc "-gen-typedef-decls -typedefs-dialect=${namespace}"
    ${prefix}Types.cpp.inc "-gen-typedef-defs -typedefs-dialect=${namespace}"
    ${prefix}Ops.h.inc -gen-op-decls
    ${prefix}Ops.cpp.inc -gen-op-defs)
endfunction()

function(pcf_match_llvm target)
  target_compile_options(${target} PRIVATE -fno-exceptions $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)
endfunction()

add_library(PCFPrecompiled OBJECT ${CMAKE_CURRENT_LIST_DIR}/Precompiled.cpp)
target_precompile_headers(PCFPrecompiled PRIVATE ${CMAKE_CURRENT_LIST_DIR}/Precompiled.h)
pcf_match_llvm(PCFPrecompiled)

# Offers a library as PCF::<name>, to a parent project and in the package.
function(pcf_export name)
  add_library(PCF::${name} ALIAS ${name})
  target_include_directories(${name} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_BINARY_DIR}/include>"
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  if(PCF_INSTALL)
    install(TARGETS ${name} EXPORT PCFTargets)
  endif()
endfunction()

# What a parent project builds only if it asks for it.
function(pcf_product name)
  if(NOT PCF_BUILD_TOOLS AND NOT PCF_INSTALL)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  # An MLIR outside the system's folders stays where it is when we are installed.
  set_target_properties(${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# pcf_library(<name> [SHARED|MODULE|INTERNAL] <sources>... LINK <libraries>...): a library that
# uses MLIR. An internal one is not exported.
function(pcf_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "SHARED;MODULE;INTERNAL" "" LINK)
  if(ARG_SHARED OR ARG_MODULE)
    list(GET ARGN 0 kind)
    add_library(${name} ${kind} ${ARG_UNPARSED_ARGUMENTS})
    target_link_libraries(${name} PRIVATE ${ARG_LINK})
    set_target_properties(${name} PROPERTIES DEFINE_SYMBOL "")
  else()
    add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
    target_link_libraries(${name} PUBLIC ${ARG_LINK} PCF::MLIR)
  endif()
  target_precompile_headers(${name} REUSE_FROM PCFPrecompiled)
  add_dependencies(${name} PCFGenerated)
  pcf_match_llvm(${name})
  if(NOT ARG_MODULE AND NOT ARG_INTERNAL)
    pcf_export(${name})
  endif()
endfunction()

# pcf_tool(<name> <sources>... LINK <libraries>...)
function(pcf_tool name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" LINK)
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS}
    $<$<BOOL:${PCF_SANITIZE}>:${CMAKE_CURRENT_FUNCTION_LIST_DIR}/SanitizerOptions.cpp>)
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  # The precompiled header is only valid for code with its own relocation model.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${name} PRIVATE -fPIC)
  target_precompile_headers(${name} REUSE_FROM PCFPrecompiled)
  pcf_match_llvm(${name})
endfunction()
