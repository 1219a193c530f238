find_package(CURL REQUIRED)
find_library(MSGPUCK_LIBRARY msgpuck REQUIRED)

rowcast_add_library(wire)
rowcast_add_folders(rowcast_wire .)
target_link_libraries(rowcast_wire PUBLIC rowcast::watch)
rowcast_link(rowcast_wire CURL::libcurl OpenSSL::Crypto ${MSGPUCK_LIBRARY})
