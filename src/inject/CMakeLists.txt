sonde_component(inject USES abi)

set(image ${PROJECT_BINARY_DIR}/src/agent/agent.bin)
add_dependencies(sonde_inject agent_image)
target_sources(sonde_inject PRIVATE agent_bytes.S)
set_source_files_properties(agent_bytes.S PROPERTIES OBJECT_DEPENDS ${image}
                            COMPILE_DEFINITIONS AGENT_IMAGE="${image}")
