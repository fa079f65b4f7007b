find_library(LIBZYDIS Zydis REQUIRED)

sonde_component(code USES binary LIBRARIES ${LIBZYDIS})
