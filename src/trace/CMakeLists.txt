pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
sonde_component(trace LIBRARIES PkgConfig::zstd PkgConfig::xxhash)
