sonde_component(remote USES capture)
target_compile_definitions(sonde_remote PRIVATE SONDE_VERSION="${PROJECT_VERSION}")
