@export()
var roles = {
  acrPull: '7f951dda-4ed3-4680-a7ca-43fe172d538d'
  aksClusterAdmin: 'b1ff04bb-8a4e-4dc4-8eb5-8693973ce19b'
  blobContributor: 'ba92f5b4-2d11-453d-a403-e96b0029c9fe'
  blobReader: '2a2b9908-6ea1-4ae2-8e65-a410df84e7d1'
  contributor: 'b24988ac-6180-42a0-ab88-20f7382dd24c'
  grafanaAdmin: '22926164-76b3-42b3-bc55-97df8dab3e41'
  monitoringDataReader: 'b0d8363b-8ddd-447d-831f-62ca05bff136'
  networkContributor: '4d97b98b-1d4f-4787-a291-c67834d212e7'
  reader: 'acdd72a7-3385-48ef-bd42-f606fba81ae7'
  secretsUser: '4633458b-17de-408a-b874-0445c86b69e6'
  storageAccountContributor: '17d1049b-9a84-46fb-8f53-869881c3d3ab'
  storageKeyOperator: '81a9662b-bebf-436f-a333-f67b29880f12'
}

@export()
@description('Some firewalls take a single address only without its /32.')
func addressOrRange(range string) string => replace(range, '/32', '')
