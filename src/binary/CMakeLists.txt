pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf)

sonde_component(binary LIBRARIES PkgConfig::libelf)
