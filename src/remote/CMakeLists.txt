sonde_component(remote USES capture)

# A plan is code for one build of the agent, and would crash a program that has another.
file(GLOB_RECURSE contract CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/abi/*
     ${PROJECT_SOURCE_DIR}/src/agent/*)
list(FILTER contract INCLUDE REGEX "\\.(h|cpp|S|inc)$")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${contract})
set(digest "")
foreach(path ${contract})
  file(SHA1 ${path} part)
  string(SHA1 digest "${digest}${part}")
endforeach()
file(CONFIGURE OUTPUT generated/build_identity.inc @ONLY CONTENT [[
constexpr const char* kVersion = "@PROJECT_VERSION@";
constexpr const char* kAgentDigest = "@digest@";
]])
target_include_directories(sonde_remote PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
