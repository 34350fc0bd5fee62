# The modules of src/, each a folder and a CMake target. A module may use only those on a later line; modules on
# one line do not know each other. Each sees the headers of what it links and no others, so a wrong #include does
# not compile.
set(MUSTER_LAYERS
    "cli"
    "mcp"
    "workflows/data,workflows/image,workflows/llm,workflows/provision,workflows/suite,workflows/train,workflows/tune"
    "probe"
    "health/accept,health/review,health/watch"
    "health/diagnose,health/repair"
    "health/check"
    "health/history,health/report"
    "health/parsers,health/rules"
    "health/parsers/kernel,health/parsers/nccl_debug,health/parsers/recorder"
    "cluster"
    "config"
    "model"
    "util/http,util/input"
    "util")
string(REPLACE "," ";" MUSTER_MODULES "${MUSTER_LAYERS}")

# The line of MUSTER_LAYERS that names the module, or -1.
function(muster_rank module result)
  set(rank 0)
  set(${result} -1 PARENT_SCOPE)
  foreach(line IN LISTS MUSTER_LAYERS)
    if(",${line}," MATCHES ",${module},")
      set(${result} ${rank} PARENT_SCOPE)
    endif()
    math(EXPR rank "${rank} + 1")
  endforeach()
endfunction()

# The sources under the module's folder, but for those of the modules within it.
function(muster_sources module result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${module}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  foreach(inner IN LISTS MUSTER_MODULES)
    if(inner MATCHES "^${module}/")
      list(FILTER sources EXCLUDE REGEX "/src/${inner}/")
    endif()
  endforeach()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# muster_module(FOLDER MODULE_OR_LIBRARY... [WAITS] [BY_FOLDER]) makes the target of src/FOLDER, named with _ for each /.
# WAITS marks a module that spends its time waiting for other programs. It is optimised less, and so builds sooner.
# BY_FOLDER compiles each of its folders as one file, where the default is the whole module.
function(muster_module module)
  cmake_parse_arguments(PARSE_ARGV 1 option "WAITS;BY_FOLDER" "" "")
  muster_rank(${module} own)
  set(libraries "")
  foreach(library IN LISTS option_UNPARSED_ARGUMENTS)
    muster_rank(${library} other)
    if(own EQUAL -1 OR (other GREATER -1 AND other LESS_EQUAL own))
      message(FATAL_ERROR "src/${module} may not use ${library}: see cmake/Layers.cmake")
    endif()
    if(other GREATER -1)
      string(REPLACE / _ library ${library})
    endif()
    list(APPEND libraries ${library})
  endforeach()

  string(REPLACE / _ target ${module})
  muster_sources(${module} sources)
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC ${libraries})
  set(link "${PROJECT_BINARY_DIR}/include/${target}/${module}")
  cmake_path(GET link PARENT_PATH parent)
  file(MAKE_DIRECTORY "${parent}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/src/${module}" "${link}" SYMBOLIC)
  target_include_directories(${target} PUBLIC "${PROJECT_BINARY_DIR}/include/${target}")
  if(option_WAITS)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>
                           "$<$<CXX_COMPILER_ID:GNU>:-fno-inline-functions-called-once;-fno-tree-pta>")
  endif()

  # A module is compiled as one file, since parsing headers and instantiating templates again for every source
  # takes most of the time. So the names in a module's anonymous namespaces must differ.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MUSTER_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    set(group ${target})
    if(option_BY_FOLDER)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
    endif()
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
  if(module STREQUAL "util")
    target_precompile_headers(util PRIVATE <algorithm> <array> <chrono> <deque> <functional> <map> <memory> <optional>
                              <set> <string> <unordered_map> <variant> <vector> <fmt/core.h> <tl/expected.hpp>)
  elseif(NOT (option_WAITS AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13))
    # From version 13 on, GCC refuses a header that was precompiled at another level of optimisation.
    target_precompile_headers(${target} REUSE_FROM util)
  endif()
endfunction()
