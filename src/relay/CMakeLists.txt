find_package(Boost 1.83 CONFIG REQUIRED COMPONENTS url)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ROWCAST_FORMATS REQUIRED IMPORTED_TARGET protobuf-lite zlib libzstd liblz4 libbrotlienc)

add_library(rowcast_relay sinks/address.cpp sinks/pipelined_sink.cpp sinks/sinks.cpp)
add_library(rowcast::relay ALIAS rowcast_relay)
rowcast_add_folders(rowcast_relay . formats)
target_link_libraries(rowcast_relay
    PUBLIC rowcast::watch
    PRIVATE $<BUILD_INTERFACE:rowcast_internals> rowcast_wire fmt::fmt Boost::url PkgConfig::ROWCAST_FORMATS)
target_link_libraries(rowcast_all INTERFACE rowcast::relay)

# Adds sinks/NAME.cpp, with the pkg-config modules that follow the name, unless ROWCAST_WITH_NAME is off.
function(rowcast_add_sink name)
    string(TOUPPER ROWCAST_WITH_${name} switch)
    option(${switch} "Build the ${name} sink" ON)
    if(${switch})
        target_sources(rowcast_relay PRIVATE sinks/${name}.cpp)
        set_property(SOURCE sinks/sinks.cpp APPEND PROPERTY COMPILE_DEFINITIONS ${switch})
        if(ARGN)
            pkg_check_modules(rowcast_${name} REQUIRED IMPORTED_TARGET GLOBAL ${ARGN})
            target_link_libraries(rowcast_relay PRIVATE PkgConfig::rowcast_${name})
        endif()
    endif()
endfunction()

rowcast_add_sink(kafka rdkafka)
rowcast_add_sink(rabbitmq librabbitmq libssl)
rowcast_add_sink(nats libnats)
rowcast_add_sink(redis hiredis)
rowcast_add_sink(webhook)
