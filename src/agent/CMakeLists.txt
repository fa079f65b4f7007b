# The agent is linked on its own, with no library, into an image that runs at any address.
set(cpu ${CMAKE_SYSTEM_PROCESSOR})
if(NOT IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${cpu})
  message(FATAL_ERROR "sonde has no agent for ${cpu}; it builds on x86_64")
endif()
file(GLOB sources CONFIGURE_DEPENDS *.cpp ${cpu}/*.cpp ${cpu}/*.S)

# Whatever hardening or instrumentation the host side gets would need a run-time library here.
foreach(language CXX ASM)
  set(CMAKE_${language}_FLAGS "")
endforeach()
set(CMAKE_EXE_LINKER_FLAGS "")

add_executable(agent ${sources})
target_link_libraries(agent PRIVATE sonde_abi sonde_warnings)
target_include_directories(agent PRIVATE ${cpu})
target_compile_options(agent PRIVATE -O2 -ffreestanding -fPIE -fvisibility=hidden
  -fno-stack-protector -fcf-protection=none -fasynchronous-unwind-tables -mgeneral-regs-only
  -U_FORTIFY_SOURCE "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti;-fno-threadsafe-statics>")
target_link_options(agent PRIVATE -nostdlib -static -fuse-ld=bfd
  LINKER:--eh-frame-hdr,--build-id=none,--orphan-handling=error,-T,${CMAKE_CURRENT_SOURCE_DIR}/image.ld)
set_target_properties(agent PROPERTIES OUTPUT_NAME agent.elf
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/image.ld)

add_custom_command(OUTPUT agent.bin DEPENDS agent
  COMMAND ${CMAKE_OBJCOPY} -O binary $<TARGET_FILE:agent> agent.bin)
add_custom_target(agent_image DEPENDS agent.bin)
