sonde_component(inject USES abi)
target_include_directories(sonde_inject PRIVATE ${SONDE_CPU_FAMILY})

# The agents' images travel inside the recorder.
set(SONDE_MORE_AGENTS "" CACHE STRING
    "Agents from other builds, such as an armhf build's src/agent/arm.bin for an arm64 one")
set(images ${SONDE_AGENT_IMAGES} ${SONDE_MORE_AGENTS})
list(TRANSFORM images REPLACE "(.+)" "image \"\\1\"" OUTPUT_VARIABLE lines)
list(JOIN lines "\n" SONDE_IMAGES)
configure_file(agents.S.in agents.S @ONLY)
target_sources(sonde_inject PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/agents.S)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/agents.S PROPERTIES OBJECT_DEPENDS "${images}")
add_dependencies(sonde_inject agent_images)
