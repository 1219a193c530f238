add_library(slow_disk MODULE preload/slow_disk.cpp)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(rowcast_bench)
rowcast_add_sources(rowcast_bench ${sources})
target_link_libraries(rowcast_bench PRIVATE rowcast_support)
target_compile_definitions(rowcast_bench PRIVATE ROWCAST_SLOW_DISK="$<TARGET_FILE:slow_disk>")
add_dependencies(rowcast_bench rowcast slow_disk)

add_executable(bench_hub servers/hub.cpp)
target_link_libraries(bench_hub PRIVATE rowcast::hub fmt::fmt)
add_dependencies(rowcast_bench bench_hub)
