# blob (BlobFuse), lustre (Azure Managed Lustre) or netapp (Azure NetApp Files)
type: blob
# dynamic makes new storage, through a StorageClass. static mounts what exists, through a PersistentVolume.
provisioning: dynamic

claim:
  # Default: the release's name.
  name: ""
  size: 16Ti

# Keeps the claim and its data when the release is uninstalled. With false, storage that was made dynamically is
# deleted with it. Static storage is never deleted.
keep: true

# Added to the type's own options.
extraMountOptions: []

blob:
  # block streams large files, such as checkpoints. file keeps whole files on the node's disk, for reading again.
  cache: block
  # The managed identity that mounts it, which needs Storage Blob Data Contributor.
  # Without one, the kubelet's identity fetches the account's key.
  identityClientId: ""
  # Required when static. When dynamic, the driver makes those that are left empty.
  account: ""
  container: ""
  # Default: GROUP-storage for a new account on a cluster that `muster cluster up` made; else the nodes' group.
  resourceGroup: ""
  # Dynamic only.
  sku: Standard_LRS

lustre:
  # Required when static.
  mgsAddress: ""
  # The folder that pods see. Default: the root.
  subDir: ""
  # The rest is dynamic only. The tiers 40, 125, 250 and 500 are sold in steps of 48, 16, 8 and 4 TiB.
  sku: AMLFS-Durable-Premium-125
  zone: "1"
  maintenanceDay: Sunday
  maintenanceTime: "02:00"
  # Default: GROUP-storage on a cluster that `muster cluster up` made; else the nodes' group.
  resourceGroup: ""
  # Default: those of the cluster's nodes.
  vnetResourceGroup: ""
  vnet: ""
  subnet: ""

netapp:
  # Required when static: the volume's mount address and export path.
  server: ""
  path: ""
  nfsVersion: "3"
  # Dynamic only, which needs Trident with an azure-netapp-files backend. Picks among its pools by label.
  selector: ""
