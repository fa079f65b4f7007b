add_library(sonde_abi INTERFACE)
target_include_directories(sonde_abi INTERFACE ${PROJECT_SOURCE_DIR}/src)
