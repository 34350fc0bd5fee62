# Each part is left out while its value is empty.

# {driver: {source, version}, plugin: {source, version}, tolerations}
infiniband: {}
# {source, version}
amdgpu: {}
# The pools whose nodes share NVLinks, and the namespace of the pods that use them.
computeDomains: []
workloadNamespace: default
# {cluster, resourceGroup}: where the storage chart is to put dynamic claims, and whose they are.
dynamicStorage: {}
# A storage class for the nodes' own drives, by Azure Container Storage.
localNvme: false
