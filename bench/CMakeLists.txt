add_executable(bench-gemm gemm_peer.cpp)
target_link_libraries(bench-gemm PRIVATE node)
