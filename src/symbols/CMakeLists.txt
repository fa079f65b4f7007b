pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(liblzma REQUIRED IMPORTED_TARGET liblzma)
find_library(LIBIBERTY iberty REQUIRED)

sonde_component(symbols USES binary LIBRARIES PkgConfig::libdw PkgConfig::liblzma ${LIBIBERTY})
