find_package(CURL REQUIRED)
find_library(MSGPUCK_LIBRARY msgpuck REQUIRED)

add_library(rowcast_wire)
rowcast_add_folders(rowcast_wire .)
target_link_libraries(rowcast_wire
    PUBLIC rowcast::watch
    PRIVATE $<BUILD_INTERFACE:rowcast_internals> fmt::fmt CURL::libcurl OpenSSL::Crypto ${MSGPUCK_LIBRARY})
