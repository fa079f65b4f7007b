pkg_check_modules(traceevent REQUIRED IMPORTED_TARGET libtraceevent)
sonde_component(kernel LIBRARIES PkgConfig::traceevent)

# Turns a kernel header's __NR_ macros into lines of {number, "name"}.
function(sonde_syscall_table header output)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include ${header} -x c /dev/null
                  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "__NR_[a-z0-9_]+ [0-9]+" rows "${macros}")
  list(TRANSFORM rows REPLACE "__NR_(.+) (.+)" "{\\2, \"\\1\"},")
  list(SORT rows COMPARE NATURAL)
  list(JOIN rows "\n" table)
  file(CONFIGURE OUTPUT generated/${output} CONTENT "${table}\n")
endfunction()

sonde_syscall_table(asm/unistd_64.h syscalls_x86_64.inc)
sonde_syscall_table(asm/unistd_32.h syscalls_i386.inc)
target_include_directories(sonde_kernel PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
