muster_layer(suite inspect)
file(GLOB suite_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/suite/files/*")
muster_embed(suite suite_files ${suite_files})
