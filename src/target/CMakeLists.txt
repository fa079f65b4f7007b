sonde_component(target USES remote)
add_library(recorder_main OBJECT main.cpp)
target_link_libraries(recorder_main PRIVATE sonde_target)

add_executable(recorder $<TARGET_OBJECTS:recorder_main>)
set_target_properties(recorder PROPERTIES OUTPUT_NAME recorder-${SONDE_RECORDER_CPU}
                      RUNTIME_OUTPUT_DIRECTORY ${SONDE_RECORDER_FOLDER})
if(SONDE_SANITIZE)  # Their run-time libraries cannot be linked statically.
  target_link_libraries(recorder sonde_target)
  return()
endif()

# The archives are named as files, since as targets they would bring their shared libraries.
foreach(component target remote capture inject kernel calls trace base)
  target_link_libraries(recorder $<TARGET_FILE:sonde_${component}>)
endforeach()
add_dependencies(recorder sonde_target)
target_link_libraries(recorder -ltraceevent -lzstd -lxxhash -latomic Threads::Threads)
target_link_options(recorder PRIVATE -static -s LINKER:--gc-sections)
