# What the folders' CMakeLists.txt are written with.

add_custom_target(rowcast_embedded)

function(rowcast_depend_on_headers target name)
    add_custom_target(rowcast_embed_${name} DEPENDS ${ARGN})
    add_dependencies(rowcast_embedded rowcast_embed_${name})
    add_dependencies(${target} rowcast_embed_${name})
endfunction()

# Adds some sources to a target. Those of one folder are compiled as one unit, as most time goes into the headers.
function(rowcast_add_sources target)
    target_sources(${target} PRIVATE ${ARGN})
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${ROWCAST_UNITY} UNITY_BUILD_MODE GROUP)
    foreach(source IN LISTS ARGN)
        file(REAL_PATH ${source} path)
        cmake_path(GET path PARENT_PATH folder)
        cmake_path(GET folder FILENAME group)
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
endfunction()

# Adds the sources of some folders to a target. feed/catalog.sql becomes the header embedded/catalog.feed.hpp.
function(rowcast_add_folders target)
    foreach(folder IN LISTS ARGN)
        file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
        file(GLOB scripts CONFIGURE_DEPENDS ${folder}/*.sql)
        cmake_path(GET folder FILENAME owner)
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
            rowcast_depend_on_headers(${target} ${owner} ${headers})
        endif()
        rowcast_add_sources(${target} ${sources})
    endforeach()
endfunction()

# Makes the header embedded/NAME.hpp, with the table rowcast::embedded::NAME of some files below web/.
function(rowcast_embed_web target name)
    set(header ${PROJECT_BINARY_DIR}/src/embedded/${name}.hpp)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/web/ OUTPUT_VARIABLE files)
    add_custom_command(OUTPUT ${header} DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake VERBATIM
        COMMAND ${CMAKE_COMMAND} "-DINPUTS=${files}" -DOUTPUT=${header} -DNAME=${name}
                -P ${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake)
    rowcast_depend_on_headers(${target} ${name} ${header})
endfunction()

# Makes the library rowcast::NAME, which is installed.
function(rowcast_add_library name)
    add_library(rowcast_${name} STATIC)
    add_library(rowcast::${name} ALIAS rowcast_${name})
    set_target_properties(rowcast_${name} PROPERTIES EXPORT_NAME ${name})
    target_link_libraries(rowcast_${name} PRIVATE $<BUILD_INTERFACE:rowcast_internals>)
    set_property(GLOBAL APPEND PROPERTY rowcast_libraries rowcast_${name})
endfunction()

# Links a library of rowcast's with others' libraries. Once installed it needs only their names, and not their packages.
function(rowcast_link target)
    foreach(library IN LISTS ARGN)
        target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${library}>)
    endforeach()
    while(ARGN)
        list(POP_FRONT ARGN item)
        if(TARGET ${item})
            foreach(property LOCATION INTERFACE_LINK_LIBRARIES)
                get_target_property(more ${item} ${property})
                if(more)
                    list(APPEND ARGN ${more})
                endif()
            endforeach()
        elseif(item MATCHES "/lib([^/]+)\\.(so[.0-9]*|a)$")
            target_link_libraries(${target} INTERFACE $<INSTALL_INTERFACE:${CMAKE_MATCH_1}>)
            set_property(GLOBAL APPEND PROPERTY rowcast_link_flags -l${CMAKE_MATCH_1})
        endif()
    endwhile()
endfunction()
