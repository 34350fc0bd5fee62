# The plug-in through which `muster data` reads Parquet. Only it links Apache Arrow, whose libraries are 50 MB.
option(MUSTER_PARQUET "Build the plug-in that reads Parquet" ON)
set(MUSTER_ARROW "${PROJECT_BINARY_DIR}/tools/arrow-${CMAKE_SYSTEM_PROCESSOR}" CACHE PATH
    "The folder into which scripts/install.sh has put Apache Arrow")
file(GLOB arrow_libraries "${MUSTER_ARROW}/pyarrow/libarrow.so.*" "${MUSTER_ARROW}/pyarrow/libparquet.so.*")
if(NOT MUSTER_PARQUET OR NOT arrow_libraries)
  message(STATUS "No Apache Arrow: this build cannot read Parquet, and will say so. `make` gets it.")
  return()
endif()

add_library(muster-parquet MODULE src/workflows/data/parquet_plugin/main.cpp)
target_include_directories(muster-parquet PRIVATE src)
target_include_directories(muster-parquet SYSTEM PRIVATE "${MUSTER_ARROW}/pyarrow/include")
target_link_libraries(muster-parquet PRIVATE ${arrow_libraries})
# The time is spent inside Arrow, so this is optimised less, and builds sooner.
target_compile_options(muster-parquet PRIVATE $<$<CONFIG:Release>:-O1>)
# The container image has the built plug-in in bin/, and Arrow in lib/.
set_target_properties(muster-parquet PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
                      CXX_VISIBILITY_PRESET hidden BUILD_RPATH "$ORIGIN/../lib" INSTALL_RPATH "$ORIGIN/lib")
add_dependencies(muster muster-parquet)

install(TARGETS muster-parquet DESTINATION lib/muster)
install(FILES ${arrow_libraries} DESTINATION lib/muster/lib)
install(DIRECTORY "${MUSTER_ARROW}/licences/" DESTINATION share/muster/licences/arrow)
