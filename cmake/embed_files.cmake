# Writes OUTPUT, a header with the names and texts of the files INPUTS as rowcast::embedded::NAME. Run with cmake -P.
foreach(input IN LISTS INPUTS)
    file(READ "${input}" text)
    cmake_path(GET input FILENAME name)
    string(APPEND rows "    {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#pragma once

#include <map>
#include <string_view>

namespace rowcast::embedded {
inline const std::map<std::string_view, std::string_view> ${NAME}{
${rows}};
}
")
