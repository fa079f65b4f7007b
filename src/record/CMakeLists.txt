sonde_component(record USES capture patch remote symbols)
set_source_files_properties(armv5_test.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS
  "SONDE_BUILD=\"${PROJECT_BINARY_DIR}\";SONDE_SOURCE=\"${PROJECT_SOURCE_DIR}/src\"")
