# What `cmake --install` puts under its prefix. The program finds the rest from its own place, so
# bin/ and lib/ are fixed, and the whole can be moved.
install(TARGETS sonde DESTINATION bin)
# Also those that scripts/build-recorders has put there.
install(DIRECTORY ${SONDE_RECORDER_FOLDER}/ DESTINATION lib/sonde USE_SOURCE_PERMISSIONS
        FILES_MATCHING PATTERN "recorder-*")
install(FILES packaging/sonde.bash DESTINATION share/bash-completion/completions RENAME sonde)
install(FILES packaging/sonde.zsh DESTINATION share/zsh/site-functions RENAME _sonde)
install(DIRECTORY docs examples DESTINATION share/doc/sonde)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/sonde)

# The tarball has its libraries in lib/sonde. An RPATH, unlike a RUNPATH, also finds theirs.
set_target_properties(sonde PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/sonde"
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
target_link_options(sonde PRIVATE LINKER:--disable-new-dtags)

# The program writes its own man page. A cross build needs an emulator or a native build for that.
set(SONDE_NATIVE_PROGRAM "" CACHE FILEPATH "In a cross build, a sonde that can write the man page")
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR AND NOT SONDE_NATIVE_PROGRAM)
  message(WARNING "No man page will be installed. Set CMAKE_CROSSCOMPILING_EMULATOR, or set "
                  "SONDE_NATIVE_PROGRAM to a build of the same source for this machine.")
  return()
endif()
set(writer ${SONDE_NATIVE_PROGRAM})
if(NOT writer)
  set(writer ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:sonde>)
endif()
list(JOIN writer "]] [[" writer)
# At install time, so that building the program alone is enough.
install(CODE "
  set(folder \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/share/man/man1\")
  file(INSTALL DESTINATION \"\${CMAKE_INSTALL_PREFIX}/share/man/man1\" TYPE DIRECTORY FILES \"\")
  execute_process(COMMAND [[${writer}]] --man OUTPUT_FILE \"\${folder}/sonde.1\"
                  COMMAND_ERROR_IS_FATAL ANY)
  file(CHMOD \"\${folder}/sonde.1\" PERMISSIONS OWNER_WRITE OWNER_READ GROUP_READ WORLD_READ)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${CMAKE_INSTALL_PREFIX}/share/man/man1/sonde.1\")")
