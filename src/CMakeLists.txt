add_custom_target(rowcast_embedded)

# Adds the sources of some folders to a target. feed/catalog.sql becomes the header embedded/catalog.feed.hpp.
function(rowcast_add_folders target)
    foreach(folder IN LISTS ARGN)
        file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
        file(GLOB scripts CONFIGURE_DEPENDS ${folder}/*.sql)
        file(REAL_PATH ${folder} path)
        cmake_path(GET path FILENAME owner)
        set(headers)
        foreach(script IN LISTS scripts)
            cmake_path(GET script STEM name)
            set(header ${PROJECT_BINARY_DIR}/src/embedded/${name}.${owner}.hpp)
            add_custom_command(OUTPUT ${header} DEPENDS ${script} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
                COMMAND ${CMAKE_COMMAND} -DINPUT=${script} -DOUTPUT=${header} -DNAME=${owner}_${name}
                        -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
            list(APPEND headers ${header})
        endforeach()
        if(headers)
            add_custom_target(rowcast_embed_${owner} DEPENDS ${headers})
            add_dependencies(rowcast_embedded rowcast_embed_${owner})
            add_dependencies(${target} rowcast_embed_${owner})
        endif()
        target_sources(${target} PRIVATE ${sources})
    endforeach()
endfunction()

# Makes the header embedded/NAME.hpp, with the table rowcast::embedded::NAME of some files below web/.
function(rowcast_embed_web target name)
    set(header ${PROJECT_BINARY_DIR}/src/embedded/${name}.hpp)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/web/ OUTPUT_VARIABLE files)
    add_custom_command(OUTPUT ${header} DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake VERBATIM
        COMMAND ${CMAKE_COMMAND} "-DINPUTS=${files}" -DOUTPUT=${header} -DNAME=${name}
                -P ${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake)
    add_custom_target(rowcast_embed_${name} DEPENDS ${header})
    add_dependencies(rowcast_embedded rowcast_embed_${name})
    add_dependencies(${target} rowcast_embed_${name})
endfunction()

# What the project's own code needs to include the headers under src/.
add_library(rowcast_internals INTERFACE)
target_include_directories(rowcast_internals INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(rowcast_internals INTERFACE fmt::fmt)

add_library(rowcast_watch)
add_library(rowcast::watch ALIAS rowcast_watch)
rowcast_add_folders(rowcast_watch base feed database watch watch/filter publish admin)
target_include_directories(rowcast_watch PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(rowcast_watch PUBLIC cxx_std_20)
target_link_libraries(rowcast_watch
    PUBLIC Boost::headers Threads::Threads
    PRIVATE $<BUILD_INTERFACE:rowcast_internals> fmt::fmt OpenSSL::Crypto simdjson::simdjson)

file(GLOB database_sources database/*.cpp)
if(ROWCAST_WITH_POSTGRES)
    find_package(PostgreSQL REQUIRED)
    rowcast_add_folders(rowcast_watch engines/postgres)
    target_link_libraries(rowcast_watch PRIVATE PostgreSQL::PostgreSQL)
    set_property(SOURCE ${database_sources} APPEND PROPERTY COMPILE_DEFINITIONS ROWCAST_WITH_POSTGRES)
endif()
if(ROWCAST_WITH_SQLSERVER)
    find_package(ODBC REQUIRED)
    find_package(Boost 1.83 CONFIG REQUIRED COMPONENTS url)
    rowcast_add_folders(rowcast_watch engines/sqlserver)
    target_link_libraries(rowcast_watch PRIVATE ODBC::ODBC Boost::url)
    set_property(SOURCE ${database_sources} APPEND PROPERTY COMPILE_DEFINITIONS ROWCAST_WITH_SQLSERVER)
endif()
if(ROWCAST_WITH_SQLITE)
    find_package(SQLite3 3.37 REQUIRED)
    rowcast_add_folders(rowcast_watch engines/sqlite)
    target_link_libraries(rowcast_watch PRIVATE SQLite::SQLite3)
    set_property(SOURCE ${database_sources} APPEND PROPERTY COMPILE_DEFINITIONS ROWCAST_WITH_SQLITE)
endif()

add_library(rowcast_all INTERFACE)
add_library(rowcast::rowcast ALIAS rowcast_all)
target_link_libraries(rowcast_all INTERFACE rowcast::watch)

add_subdirectory(wire)
add_subdirectory(relay)

add_subdirectory(hub)

if(ROWCAST_BUILD_PROGRAM)
    add_subdirectory(cli)
endif()
