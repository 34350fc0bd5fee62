add_executable(bench-gemm gemm_peer.cpp)
target_link_libraries(bench-gemm PRIVATE probe)

add_executable(bench-units unit_timing.cpp)
target_link_libraries(bench-units PRIVATE probe)

add_executable(bench-fleet fleet_simulation.cpp)
target_link_libraries(bench-fleet PRIVATE health_check)

add_executable(bench-fabric fabric_simulation.cpp)
target_link_libraries(bench-fabric PRIVATE health_rules)

add_executable(bench-traffic traffic_simulation.cpp)
target_link_libraries(bench-traffic PRIVATE health_check)

add_executable(bench-lemons lemon_simulation.cpp)
target_link_libraries(bench-lemons PRIVATE health_review)

add_executable(bench-trends trend_simulation.cpp)
target_link_libraries(bench-trends PRIVATE health_history)

add_executable(bench-review review_simulation.cpp)
target_link_libraries(bench-review PRIVATE health_review)

add_executable(bench-probation probation_replay.cpp)
target_link_libraries(bench-probation PRIVATE health_repair)
