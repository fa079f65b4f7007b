# Makes the recorder static and small. It compiles its components again, for size, and each as one
# unit, which is several times quicker. So within one of them, even private names must differ.

foreach(component base trace calls kernel inject capture remote target)
  get_target_property(sources sonde_${component} SOURCES)
  target_sources(recorder PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${component})
  target_include_directories(recorder PRIVATE
                             $<TARGET_PROPERTY:sonde_${component},INCLUDE_DIRECTORIES>)
  target_compile_definitions(recorder PRIVATE
                             $<TARGET_PROPERTY:sonde_${component},COMPILE_DEFINITIONS>)
endforeach()
target_sources(recorder PRIVATE main.cpp)
set_source_files_properties(main.cpp PROPERTIES UNITY_GROUP target)
set_source_files_properties(static_fmt.cpp ${PROJECT_BINARY_DIR}/src/inject/agents.S PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(${PROJECT_BINARY_DIR}/src/inject/agents.S PROPERTIES
                            OBJECT_DEPENDS "${SONDE_AGENT_IMAGES};${SONDE_MORE_AGENTS}")
add_dependencies(recorder agent_images)
target_compile_definitions(recorder PRIVATE SONDE_FOR_BOARDS)
set_target_properties(recorder PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                      EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(recorder PRIVATE $<TARGET_PROPERTY:sonde_target,COMPILE_OPTIONS>
                       -Os -ffunction-sections -fdata-sections)

# Every call passes through these.
set(hot capture/task.cpp capture/nesting.cpp capture/statistics.cpp
        trace/columns.cpp trace/events.cpp)
list(TRANSFORM hot PREPEND ${PROJECT_SOURCE_DIR}/src/)
set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS "-O2;-fno-tree-slp-vectorize")

# Half of zstd serves levels above 1 and formats of long ago, which the recorder never meets. Their
# functions are defined here, so that the linker leaves them in the archive.
find_library(SONDE_ZSTD_ARCHIVE libzstd.a REQUIRED)
execute_process(COMMAND ${CMAKE_NM} -A -g --defined-only ${SONDE_ZSTD_ARCHIVE}
                OUTPUT_VARIABLE symbols ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL ":zstd_(lazy|opt|double_fast|v0.)\\.[^\n]* T [A-Z][A-Za-z0-9_]+" unused "${symbols}")
# Nor does it have libtraceevent read kallsyms or saved command lines, for which that needs sscanf.
list(APPEND unused " T __isoc99_sscanf" " T __isoc23_sscanf")
list(TRANSFORM unused REPLACE ".* T (.*)" "void \\1(void) { __builtin_trap()@end@ }")
list(JOIN unused "\n" unused)
set(end ";")
file(CONFIGURE OUTPUT unused.c CONTENT "${unused}\n" @ONLY)
target_sources(recorder PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/unused.c)

target_link_libraries(recorder -ltraceevent ${SONDE_ZSTD_ARCHIVE} -lxxhash Threads::Threads)
target_link_options(recorder PRIVATE -static -s -fuse-ld=bfd LINKER:--gc-sections)
