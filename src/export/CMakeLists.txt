find_package(ZLIB REQUIRED)
sonde_component(export USES report LIBRARIES ZLIB::ZLIB)
