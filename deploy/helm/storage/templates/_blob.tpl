{{- define "storage.blob.mountOptions" -}}
- -o allow_other
- -o attr_timeout=120
- -o entry_timeout=120
# A checkpoint that another node has just written must not be remembered as missing.
- -o negative_timeout=0
- --cancel-list-on-mount-seconds=10
- --log-level=LOG_WARNING
{{- if eq .Values.blob.cache "block" }}
- --block-cache
- --block-cache-block-size=32
- --block-cache-parallelism=80
{{- else }}
- --file-cache-timeout-in-seconds=120
{{- end }}
{{- end }}

{{- define "storage.blob.attributes" -}}
{{- with .Values.blob }}
{{- include "storage.given" (dict
  "protocol" "fuse2"
  "resourceGroup" .resourceGroup
  "storageAccount" .account
  "containerName" .container
  "AzureStorageAuthType" (and .identityClientId "MSI")
  "AzureStorageIdentityClientID" .identityClientId) }}
{{- end }}
{{- end }}

{{- define "storage.blob.class" -}}
{{- if and .Values.blob.container (not .Values.keep) }}
{{- fail "with keep=false, uninstalling would delete the container named in blob.container; set provisioning=static" }}
{{- end -}}
provisioner: blob.csi.azure.com
allowVolumeExpansion: true
parameters:
  skuName: {{ .Values.blob.sku }}
  allowBlobPublicAccess: "false"
  storeAccountKey: "false"
  {{- include "storage.blob.attributes" . | nindent 2 }}
  {{- with include "storage.lastingPlace" (list . "blob" "resourceGroup") | trim }}
  {{- . | nindent 2 }}
  # Or the driver could take the account of the claim "blob", whose keys are off.
  matchTags: "true"
  {{- end }}
{{- end }}

{{- define "storage.blob.volume" -}}
{{- $account := required "static blob storage needs blob.account" .Values.blob.account -}}
{{- $container := required "static blob storage needs blob.container" .Values.blob.container -}}
csi:
  driver: blob.csi.azure.com
  # Two volumes with one handle cannot be mounted on the same node.
  volumeHandle: {{ printf "%s_%s_%s" $account $container (include "storage.clusterName" .) | quote }}
  volumeAttributes:
    {{- include "storage.blob.attributes" . | nindent 4 }}
{{- end }}
