# The modules that only muster itself needs, from the lowest layer up, with their libraries and embedded files.
find_package(CLI11 REQUIRED)
find_package(pugixml REQUIRED)
find_package(simdjson REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)
find_library(EVENT_LIBRARY event REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_path(MUSTER_CURL_HEADERS curl/curl.h REQUIRED)
if(TARGET yaml-cpp::yaml-cpp)
  set(YAML_CPP_LIBRARIES yaml-cpp::yaml-cpp)
endif()

# libarchive is loaded at run time (util/input/archive.hpp), so its headers are enough, and serve a cross compiler too.
find_path(MUSTER_ARCHIVE_HEADERS archive_entry.h PATHS /usr/include /usr/local/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
foreach(header archive.h archive_entry.h)
  file(CREATE_LINK "${MUSTER_ARCHIVE_HEADERS}/${header}" "${PROJECT_BINARY_DIR}/include/libraries/${header}" SYMBOLIC)
endforeach()
muster_module(util/input util ZLIB::ZLIB ${YAML_CPP_LIBRARIES})
# libevent bounds a request's head and body, and needs only the C library. Debian's cpp-httplib does neither, and
# would load OpenSSL into every command. Of libcurl only the header is used here: see util/http/loaded.hpp.
muster_module(util/http util ${EVENT_LIBRARY} WAITS)
target_include_directories(util_http SYSTEM PUBLIC "${MUSTER_CURL_HEADERS}")

muster_module(config model util/input WAITS)
muster_embed(config config::profile_files profiles/*.yaml)
muster_module(cluster config WAITS)
muster_embed(cluster cluster::cluster_files src/cluster/*.sh src/cluster/slurm/*.sh src/cluster/kube/*.json)

muster_module(health/parsers health/parsers/kernel health/parsers/nccl_debug health/parsers/recorder util/input
              pugixml::pugixml)
target_link_libraries(health_parsers PRIVATE simdjson::simdjson)
muster_embed(health/parsers health::job_data_files src/health/parsers/job/data/*.json)
muster_module(health/rules model)
muster_embed(health/rules health::rule_data_files src/health/rules/data/*.json)
muster_module(health/report model pugixml::pugixml)
muster_embed(health/report health::page_files src/health/report/page/*)
muster_module(health/history health/rules SQLite::SQLite3 ${ZSTD_LIBRARY})
muster_embed(health/history health::history_files src/health/history/schema-*.sql)
muster_module(health/check health/history health/parsers health/report cluster WAITS)
muster_embed(health/check health::storage_workload_files src/health/check/storage/workloads.fio)
muster_module(health/diagnose health/check WAITS)
muster_module(health/repair health/check WAITS)
muster_embed(health/repair health::repair_scripts src/health/repair/scripts/*.sh)
muster_module(health/accept health/repair WAITS)
muster_embed(health/accept health::acceptance::acceptance_files src/health/accept/files/*)
muster_module(health/review health/repair)
muster_embed(health/review health::review_page_files src/health/review/page/*)
muster_module(health/watch health/repair util/http WAITS)
muster_embed(health/watch health::live_page_files src/health/watch/page/*)

muster_module(workflows/data cluster util/http simdjson::simdjson ZLIB::ZLIB ${ISAL_LIBRARY} ${ZSTD_LIBRARY}
              BY_FOLDER)
muster_embed(workflows/data data::data_files src/workflows/data/tokenizer/unicode.txt)
muster_module(workflows/image cluster WAITS)
muster_embed(workflows/image image::image_files src/workflows/image/stage.sh)
muster_module(workflows/llm health/check util/http WAITS)
muster_embed(workflows/llm llm::llm_files src/workflows/llm/files/*)
muster_module(workflows/provision health/check WAITS)
muster_embed(workflows/provision provision::deploy_files UNDER deploy
             deploy/ansible/*.yml deploy/ansible/ansible.cfg deploy/ansible/files/** deploy/ansible/roles/**
             deploy/bicep/** deploy/container/Containerfile.llm-* deploy/grafana/**
             deploy/helm/** deploy/kubernetes/rbac.yaml deploy/prometheus/** deploy/provision/**
             deploy/slurm/muster-hook deploy/systemd/**)
muster_module(workflows/suite health/check WAITS)
muster_embed(workflows/suite suite::suite_files src/workflows/suite/files/*)
muster_module(workflows/train health/diagnose WAITS)
muster_embed(workflows/train train::recipe_files recipes/*.yaml)
muster_embed(workflows/train train::train_files src/workflows/train/files/*)
muster_embed(workflows/train train::training_chart_files deploy/helm/training/** UNDER deploy/helm/training)
muster_module(workflows/tune probe cluster WAITS)
muster_embed(workflows/tune tune::tune_presets src/workflows/tune/presets/*.yaml)
muster_embed(workflows/tune tune::tune_files src/workflows/tune/files/*)

muster_module(mcp health/parsers cluster util/http WAITS)
# explain_finding quotes the manual.
muster_embed(mcp mcp::mcp_files src/mcp/data/*.json src/mcp/scripts/*.sh docs/reference/checks.md)
muster_embed(mcp mcp::manual_files docs/README.md docs/getting-started/*.md docs/how-to/*.md docs/reference/*.md UNDER docs)
muster_module(cli mcp workflows/data workflows/image workflows/llm workflows/provision workflows/suite workflows/train
              workflows/tune health/accept health/diagnose health/review health/watch CLI11::CLI11 WAITS)
