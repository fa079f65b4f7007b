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
# Of xxHash, only what is called is compiled, and as fast as ever.
target_compile_definitions(recorder PRIVATE SONDE_FOR_BOARDS XXH_INLINE_ALL XXH_NO_INLINE_HINTS=0
                           XXH_SIZE_OPT=0)
set_target_properties(recorder PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                      EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(recorder PRIVATE $<TARGET_PROPERTY:sonde_target,COMPILE_OPTIONS>
                       -Os -ffunction-sections -fdata-sections -fno-pie
                       -fno-asynchronous-unwind-tables $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)

# Every call passes through these.
set(hot capture/task.cpp capture/nesting.cpp capture/statistics.cpp
        trace/chunk.cpp trace/columns.cpp trace/events.cpp remote/content.cpp)
list(TRANSFORM hot PREPEND ${PROJECT_SOURCE_DIR}/src/)
set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS "-O2;-fno-tree-slp-vectorize")

# Half of zstd serves levels above 1 and formats of long ago, which the recorder never meets. Their
# functions are defined here, so that the linker leaves them in the archive.
find_library(SONDE_ZSTD_ARCHIVE libzstd.a REQUIRED)
execute_process(COMMAND ${CMAKE_NM} -A -g --defined-only ${SONDE_ZSTD_ARCHIVE}
                OUTPUT_VARIABLE symbols ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL ":zstd_(lazy|opt|double_fast|v0.)\\.[^\n]* T [A-Z][A-Za-z0-9_]+" unused "${symbols}")
list(TRANSFORM unused REPLACE ".* T (.*)" "void \\1(void) { __builtin_trap()@end@ }")
list(JOIN unused "\n" unused)
set(end ";")
file(CONFIGURE OUTPUT unused.c CONTENT "${unused}\n" @ONLY)
target_sources(recorder PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/unused.c)

# stand_ins.c says why.
find_library(SONDE_TRACEEVENT_ARCHIVE libtraceevent.a REQUIRED)
set(traceevent ${CMAKE_CURRENT_BINARY_DIR}/libtraceevent.a)
set(renamings __isoc99_sscanf __isoc23_sscanf dlopen)
list(TRANSFORM renamings REPLACE ".+" "--redefine-sym=\\0=unused_\\0")
add_custom_command(OUTPUT ${traceevent} DEPENDS ${SONDE_TRACEEVENT_ARCHIVE}
                   COMMAND ${CMAKE_OBJCOPY} ${renamings} ${SONDE_TRACEEVENT_ARCHIVE} ${traceevent})
target_sources(recorder PRIVATE stand_ins.c ${traceevent})

set(script ${CMAKE_CURRENT_SOURCE_DIR}/small.ld)
set_target_properties(recorder PROPERTIES LINK_DEPENDS ${script})
target_link_libraries(recorder ${traceevent} ${SONDE_ZSTD_ARCHIVE} Threads::Threads)
target_link_options(recorder PRIVATE -static -s -fuse-ld=bfd LINKER:--gc-sections,-T,${script})
