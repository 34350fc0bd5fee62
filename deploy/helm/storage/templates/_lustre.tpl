{{- define "storage.lustre.mountOptions" -}}
- noatime
- flock
{{- end }}

{{/* Azure would round another size up, and bill for that. */}}
{{- define "storage.lustre.checkSize" -}}
{{- $sku := .Values.lustre.sku }}
{{- $step := get (dict "40" 48 "125" 16 "250" 8 "500" 4) (trimPrefix "AMLFS-Durable-Premium-" $sku) }}
{{- $size := .Values.claim.size }}
{{- if or (not (hasSuffix "Ti" $size)) (mod (trimSuffix "Ti" $size | atoi) $step) }}
{{- fail (printf "claim.size is %s, but %s is sold in multiples of %dTi" $size $sku $step) }}
{{- end }}
{{- end }}

{{- define "storage.lustre.class" -}}
{{- include "storage.lustre.checkSize" . -}}
provisioner: azurelustre.csi.azure.com
parameters:
  {{- with .Values.lustre }}
  {{- include "storage.given" (dict
    "sku-name" .sku
    "zone" .zone
    "maintenance-day-of-week" .maintenanceDay
    "maintenance-time-of-day-utc" .maintenanceTime
    "resource-group-name" .resourceGroup
    "vnet-resource-group" .vnetResourceGroup
    "vnet-name" .vnet
    "subnet-name" .subnet
    "sub-dir" .subDir) | nindent 2 }}
  {{- end }}
  {{- include "storage.lastingPlace" (list . "lustre" "resource-group-name") | trim | nindent 2 }}
{{- end }}

{{- define "storage.lustre.volume" -}}
csi:
  driver: azurelustre.csi.azure.com
  volumeHandle: {{ include "storage.clusterName" . | quote }}
  volumeAttributes:
    {{- include "storage.given" (dict
      "mgs-ip-address" (required "static Lustre needs lustre.mgsAddress" .Values.lustre.mgsAddress)
      "fs-name" "lustrefs"
      "sub-dir" .Values.lustre.subDir) | nindent 4 }}
{{- end }}
