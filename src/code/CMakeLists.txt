find_library(LIBZYDIS Zydis REQUIRED)

sonde_component(code USES binary LIBRARIES ${LIBZYDIS})

if(SONDE_TESTS)
  find_library(LIBCAPSTONE capstone REQUIRED)
  target_link_libraries(code_test ${LIBCAPSTONE})
endif()
