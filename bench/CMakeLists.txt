add_executable(bench-gemm gemm_peer.cpp)
target_link_libraries(bench-gemm PRIVATE node)

add_executable(bench-fleet fleet_simulation.cpp)
target_link_libraries(bench-fleet PRIVATE inspect)
