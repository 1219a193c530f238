find_package(Boost 1.83 CONFIG REQUIRED COMPONENTS url)

rowcast_add_library(hub)
rowcast_add_folders(rowcast_hub . protocol ../server ../server/http ../live)
rowcast_embed_web(rowcast_hub web live.js connection.js dom.js base.css console.html console.js)
target_link_libraries(rowcast_hub PUBLIC rowcast::watch PRIVATE rowcast::wire)
rowcast_link(rowcast_hub Boost::url OpenSSL::SSL OpenSSL::Crypto)
target_link_libraries(rowcast_all INTERFACE rowcast::hub)
