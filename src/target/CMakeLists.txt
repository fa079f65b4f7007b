sonde_component(target USES remote)
# It configures fmt before the first header.
set_source_files_properties(static_fmt.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
add_library(recorder_main OBJECT main.cpp)
target_link_libraries(recorder_main PRIVATE sonde_target)

add_executable(recorder)
set_target_properties(recorder PROPERTIES OUTPUT_NAME recorder-${SONDE_RECORDER_CPU}
                      RUNTIME_OUTPUT_DIRECTORY ${SONDE_RECORDER_FOLDER})
if(SONDE_SANITIZE OR SONDE_FUZZ)  # Their run-time libraries cannot be linked statically.
  target_link_libraries(recorder recorder_main sonde_target)
else()
  include(small.cmake)
endif()
