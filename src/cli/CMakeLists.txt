find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)

# This needs no speed itself, but the linker keeps its copies of inline functions for the whole program.
add_library(rowcast_setup OBJECT main.cpp)
rowcast_add_folders(rowcast_setup config serve demo)
rowcast_embed_web(rowcast_setup demo demo/demo.html demo/demo.css demo/demo.js)
target_compile_definitions(rowcast_setup PUBLIC ROWCAST_VERSION="${PROJECT_VERSION}")
target_link_libraries(rowcast_setup
    PUBLIC rowcast::rowcast rowcast_internals PRIVATE CLI11::CLI11 spdlog::spdlog tomlplusplus::tomlplusplus)
if(ROWCAST_WITH_OPENTELEMETRY)
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(ROWCAST_PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
    rowcast_add_folders(rowcast_setup export)
    target_compile_definitions(rowcast_setup PUBLIC ROWCAST_WITH_OPENTELEMETRY)
    target_link_libraries(rowcast_setup PRIVATE PkgConfig::ROWCAST_PROMETHEUS opentelemetry-cpp::trace
        opentelemetry-cpp::metrics opentelemetry-cpp::otlp_http_exporter opentelemetry-cpp::otlp_http_metric_exporter)
endif()

file(GLOB commands CONFIGURE_DEPENDS *.cpp)
list(FILTER commands EXCLUDE REGEX /main.cpp$)
add_executable(rowcast)
rowcast_add_sources(rowcast ${commands})
target_link_libraries(rowcast PRIVATE rowcast_setup)
target_link_options(rowcast PRIVATE LINKER:--as-needed)
set_target_properties(rowcast PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
