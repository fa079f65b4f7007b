# An agent is linked on its own, with no library, into an image that runs at any address.

# Whatever hardening or instrumentation the host side gets would need a run-time library here.
foreach(language CXX ASM)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_${language}_FLAGS}")
  list(FILTER flags INCLUDE REGEX "^(-m(arch|cpu|tune|float-abi|fpu)=|--sysroot=)")
  list(JOIN flags " " CMAKE_${language}_FLAGS)
endforeach()
set(CMAKE_EXE_LINKER_FLAGS "")

# These run on whatever stack a traced call has, and call none of the program's code. So they need not
# keep it aligned, which makes their frames smaller.
set_source_files_properties(regions.cpp requests.cpp sites.cpp system.cpp threads.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:$<TARGET_PROPERTY:SONDE_UNALIGNED>>")

# sonde_agent(CPU [FOLDERS shared folder...] [UNALIGNED gcc's flag] [FLAGS flag...]) makes CPU.elf and CPU.bin.
function(sonde_agent cpu)
  cmake_parse_arguments(arg "" "UNALIGNED" "FOLDERS;FLAGS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  foreach(folder ${cpu} ${arg_FOLDERS})
    file(GLOB more CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.S)
    list(APPEND sources ${more})
  endforeach()
  set(target agent_${cpu})
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/image.ld)
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE sonde_abi sonde_warnings)
  target_include_directories(${target} PRIVATE ${cpu})
  target_compile_options(${target} PRIVATE -O2 -ffreestanding -fPIE -fvisibility=hidden
    -fno-stack-protector -fasynchronous-unwind-tables -mgeneral-regs-only -U_FORTIFY_SOURCE
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti;-fno-threadsafe-statics>" ${arg_FLAGS})
  target_link_options(${target} PRIVATE -nostdlib -static -fuse-ld=bfd ${arg_FLAGS}
    LINKER:--eh-frame-hdr,--build-id=none,--orphan-handling=error,-T,${script})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${cpu}.elf LINK_DEPENDS ${script}
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} UNITY_BUILD OFF
    SONDE_UNALIGNED "${arg_UNALIGNED}")
  add_custom_command(OUTPUT ${cpu}.bin DEPENDS ${target}
    COMMAND ${CMAKE_OBJCOPY} -O binary $<TARGET_FILE:${target}> ${cpu}.bin)
  set(images ${images} ${CMAKE_CURRENT_BINARY_DIR}/${cpu}.bin PARENT_SCOPE)
endfunction()

set(images "")
include(${SONDE_CPU}/agents.cmake OPTIONAL)
add_custom_target(agent_images DEPENDS ${images})
set(SONDE_AGENT_IMAGES ${images} PARENT_SCOPE)
