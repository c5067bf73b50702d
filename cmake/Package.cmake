# What is installed besides the targets, and the Debian package.
include(CMakePackageConfigHelpers)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE
  FILES_MATCHING PATTERN *.h PATTERN *.td PATTERN *.h.inc PATTERN CMakeFiles EXCLUDE)
install(DIRECTORY examples python-free-docs TYPE DOC)
install(FILES CHANGELOG.md NOTICE README.md TYPE DOC)
# The terms of what is embedded, as the system's packages state them.
foreach(package libboost-context-dev liblld-22-dev nlohmann-json3-dev rocm-device-libs)
  file(REAL_PATH /usr/share/doc/${package}/copyright terms)
  install(FILES ${terms} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses RENAME ${package} OPTIONAL)
endforeach()

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pcf)
configure_package_config_file(cmake/PCFConfig.cmake.in PCFConfig.cmake
  INSTALL_DESTINATION ${config_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(PCFConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT PCFTargets NAMESPACE PCF:: DESTINATION ${config_dir})
install(FILES ${PROJECT_BINARY_DIR}/PCFConfig.cmake ${PROJECT_BINARY_DIR}/PCFConfigVersion.cmake
  third_party/LinkMLIR.cmake DESTINATION ${config_dir})

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The pcf-mlir project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Beside the shared libraries: what a kernel links, and what PCFConfig.cmake and MLIR's own look for.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_DEPENDS libboost-context-dev liblld-22-dev libmlir-22-dev
  libzstd-dev lld-22 llvm-22-dev mlir-22-tools rocm-device-libs zlib1g-dev)
include(CPack)
