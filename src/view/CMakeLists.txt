sonde_component(view USES report)

# The page's files become string literals, as they are. So the build needs no tool of the web's.
file(GLOB assets CONFIGURE_DEPENDS page/*.html page/*.css page/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set(entries "")
foreach(asset ${assets})
  cmake_path(GET asset FILENAME name)
  file(READ ${asset} text)
  string(APPEND entries "{\"${name}\", R\"asset(${text})asset\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/page_assets.inc CONTENT "@entries@" @ONLY)
target_include_directories(sonde_view PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
