// Lets the storage drivers serve dynamic claims. New ones lie in the group that outlives the cluster, and those of
// other classes in the group that AKS has made for its nodes.
import { roles } from 'modules/common.bicep'

param name string
param storageGroup string
param networkId string
param dynamicLustre bool

resource cluster 'Microsoft.ContainerService/managedClusters@2024-02-01' existing = {
  name: name
}

resource controlPlane 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' existing = {
  name: name
}

var kubeletId = cluster.properties.identityProfile.kubeletidentity.objectId

// The Blob driver fetches the key of the account that it has made. Lustre's three roles are those of
// azurelustre-csi-driver's docs/driver-parameters.md.
module inNodeGroup 'modules/group-roles.bicep' = {
  name: 'storage-roles'
  scope: resourceGroup('${resourceGroup().name}-nodes')
  params: {
    principalId: kubeletId
    granted: dynamicLustre ? [roles.storageKeyOperator, roles.contributor] : [roles.storageKeyOperator]
  }
}

// AKS's Blob driver makes accounts as the control plane.
module makesAccounts 'modules/group-roles.bicep' = {
  name: '${name}-account-role'
  scope: resourceGroup(storageGroup)
  params: { principalId: controlPlane.properties.principalId, granted: [roles.storageAccountContributor] }
}

// Any pod has the kubelet's identity, so this is no Contributor. The keys of muster's own account open nothing.
module fetchesKeys 'modules/group-roles.bicep' = {
  name: '${name}-key-role'
  scope: resourceGroup(storageGroup)
  params: { principalId: kubeletId, granted: [roles.storageKeyOperator] }
}

module makesLustre 'modules/lustre-role.bicep' = if (dynamicLustre) {
  name: '${name}-lustre-role'
  scope: resourceGroup(storageGroup)
  params: { principalId: kubeletId }
}

module joinsNetwork 'modules/network-role.bicep' = if (dynamicLustre) {
  name: '${name}-lustre-network-role'
  scope: resourceGroup(split(networkId, '/')[4])
  params: { networkName: last(split(networkId, '/')), principalId: kubeletId }
}

module readsSubscription 'modules/reader-role.bicep' = if (dynamicLustre) {
  name: 'muster-lustre-${uniqueString(resourceGroup().id, resourceGroup().location)}'
  scope: subscription()
  params: { principalId: kubeletId }
}
