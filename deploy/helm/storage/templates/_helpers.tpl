{{- define "storage.labels" -}}
app.kubernetes.io/name: muster-{{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Classes and volumes have no namespace, so theirs is in their name. */}}
{{- define "storage.clusterName" -}}
{{ .Release.Namespace }}-{{ .Release.Name }}
{{- end }}

{{- define "storage.metadata" -}}
labels:
  {{- include "storage.labels" . | nindent 2 }}
{{- if .Values.keep }}
annotations:
  helm.sh/resource-policy: keep
{{- end }}
{{- end }}

{{- define "storage.mountOptions" -}}
{{- $own := include (printf "storage.%s.mountOptions" .Values.type) . | fromYamlArray }}
{{- concat $own .Values.extraMountOptions | toYaml }}
{{- end }}

{{/* The entries of a dict that are not empty. */}}
{{- define "storage.given" -}}
{{- $given := dict }}
{{- range $key, $value := . }}
{{- if $value }}{{ $_ := set $given $key (toString $value) }}{{ end }}
{{- end }}
{{- toYaml $given }}
{{- end }}

{{/*
(list . "blob" "resourceGroup") gives the resource group and tags of dynamic storage on a cluster that `muster cluster
up` made, and nothing if the values name a place. A class cannot change, so one from before stays as it is.
*/}}
{{- define "storage.lastingPlace" -}}
{{- $top := first . }}
{{- $own := get $top.Values (index . 1) }}
{{- if not (or $own.resourceGroup $own.account) }}
{{- $class := lookup "storage.k8s.io/v1" "StorageClass" "" (include "storage.clusterName" $top) }}
{{- if or (not $class) (dig "parameters" "tags" "" $class) }}
{{- with (lookup "v1" "ConfigMap" "muster" "muster-storage").data }}
{{ last $ }}: {{ quote .resourceGroup }}
tags: {{ printf "muster-cluster=%s,muster-claims=dynamic" .cluster | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
