find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
add_executable(rowcast)
rowcast_add_folders(rowcast . config serve demo)
rowcast_embed_web(rowcast demo demo/demo.html demo/demo.css demo/demo.js)
target_link_libraries(rowcast PRIVATE rowcast::rowcast rowcast_internals
    CLI11::CLI11 spdlog::spdlog tomlplusplus::tomlplusplus)
set_target_properties(rowcast PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(rowcast PRIVATE ROWCAST_VERSION="${PROJECT_VERSION}")
# Reading the command line and the configuration needs no speed, and optimising those templates takes long.
file(GLOB config_sources config/*.cpp)
set_property(SOURCE main.cpp demo/demo.cpp serve/server_service.cpp ${config_sources} PROPERTY COMPILE_OPTIONS -O0)
