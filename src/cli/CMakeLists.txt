sonde_component(cli USES record report export view)
target_compile_definitions(sonde_cli PUBLIC SONDE_VERSION="${PROJECT_VERSION}")
# It runs once per command, and takes several times as long to compile with optimisation.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(sonde main.cpp)
target_link_libraries(sonde sonde_cli)
add_dependencies(sonde recorder)
