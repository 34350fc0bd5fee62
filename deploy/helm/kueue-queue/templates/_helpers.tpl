{{- define "kueue-queue.labels" -}}
app.kubernetes.io/name: muster-{{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "kueue-queue.name" -}}
{{ .Values.clusterQueue.name | default .Release.Name }}
{{- end }}

{{/* A list of the flavors, each with its labels, GPU resource and whole quota. Kueue gives a flavor with a topology only
to jobs that ask for one, and ignores pod affinity there, so a pool with a topology keeps its plain flavor too. */}}
{{- define "kueue-queue.pools" -}}
{{- range .Values.pools | default (list (dict "name" "gpu")) }}
{{- $pool := dict }}
{{- /* Not `merge`, which takes a 0 for a value left out. */}}
{{- range $key, $value := $.Values.nodes }}{{ $_ := set $pool $key $value }}{{ end }}
{{- range $key, $value := . }}{{ $_ := set $pool $key $value }}{{ end }}
{{- if and $pool.topology (not $pool.labels) }}{{ fail (printf "the topology of the pool %s needs labels" $pool.name) }}{{ end }}
{{- range $level := list "" $pool.topology | uniq }}
{{- /* Neither a Topology nor its flavor can change, so their names hold the label. */}}
{{- $suffix := and $level (printf "-by-%s" (regexReplaceAll "[^a-z0-9]+" (lower $level) "-")) }}
{{- with $pool }}
- flavor: {{ printf "%s-%s%s" (include "kueue-queue.name" $) .name $suffix | quote }}
  level: {{ quote $level }}
  labels: {{ toJson .labels }}
  spot: {{ .spot | default false }}
  gpuResource: {{ .gpuResource | quote }}
  quota:
    cpu: "{{ mul .count .cpu }}"
    memory: {{ include "kueue-queue.times" (list .count .memory) }}
    ephemeral-storage: {{ include "kueue-queue.times" (list .count .ephemeralStorage) }}
    {{ .gpuResource | quote }}: "{{ mul .count .gpus }}"
    {{ .rdmaResource | quote }}: "{{ mul .count .rdma }}"
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* (list 2 "900Gi") gives 1800Gi. */}}
{{- define "kueue-queue.times" -}}
{{- $number := regexFind "^[0-9]+" (last .) }}
{{- mul (first .) (atoi $number) }}{{ trimPrefix $number (last .) }}
{{- end }}
