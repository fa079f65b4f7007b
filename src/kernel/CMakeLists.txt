pkg_check_modules(traceevent REQUIRED IMPORTED_TARGET libtraceevent)
sonde_component(kernel LIBRARIES PkgConfig::traceevent)
