// The right to make and delete Lustre file systems in this group, and nothing else there.
param principalId string

resource role 'Microsoft.Authorization/roleDefinitions@2022-04-01' = {
  name: guid(resourceGroup().id, 'lustre')
  properties: {
    roleName: 'muster Lustre claims ${uniqueString(resourceGroup().id)}'
    type: 'CustomRole'
    assignableScopes: [resourceGroup().id]
    permissions: [
      {
        actions: [
          'Microsoft.StorageCache/amlFilesystems/read'
          'Microsoft.StorageCache/amlFilesystems/write'
          'Microsoft.StorageCache/amlFilesystems/delete'
          'Microsoft.StorageCache/checkAmlFSSubnets/action'
          'Microsoft.StorageCache/getRequiredAmlFSSubnetsSize/*'
        ]
      }
    ]
  }
}

resource grant 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(resourceGroup().id, principalId, role.id)
  properties: { principalId: principalId, principalType: 'ServicePrincipal', roleDefinitionId: role.id }
}
