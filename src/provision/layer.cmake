muster_layer(provision formats plan report)
set(deploy "${PROJECT_SOURCE_DIR}/deploy")
file(GLOB_RECURSE templates CONFIGURE_DEPENDS "${deploy}/bicep/*" "${deploy}/helm/*" "${deploy}/provision/*"
     "${deploy}/ansible/roles/*" "${deploy}/ansible/files/*" "${deploy}/container/Containerfile.llm-*" "${deploy}/grafana/*"
     "${deploy}/prometheus/*" "${deploy}/systemd/*")
file(GLOB playbooks CONFIGURE_DEPENDS "${deploy}/ansible/*.yml" "${deploy}/ansible/ansible.cfg")
muster_embed(provision deploy_files ${templates} ${playbooks} "${deploy}/container/Containerfile" "${deploy}/kubernetes/rbac.yaml"
             "${deploy}/slurm/muster-hook" UNDER "${deploy}")
