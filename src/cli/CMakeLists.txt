find_package(CLI11 REQUIRED)
add_executable(rowcast)
rowcast_add_folders(rowcast .)
target_link_libraries(rowcast PRIVATE rowcast::rowcast rowcast_internals CLI11::CLI11)
set_target_properties(rowcast PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(rowcast PRIVATE ROWCAST_VERSION="${PROJECT_VERSION}")
# Parsing the command line needs no speed, and optimising CLI11 takes long.
set_property(SOURCE main.cpp PROPERTY COMPILE_OPTIONS -O0)
