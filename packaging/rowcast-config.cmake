include(CMakeFindDependencyMacro)
find_dependency(Boost 1.83 CONFIG)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/rowcast-targets.cmake)
