{{- $names := list }}
{{- range .Values.pools }}
{{- if has .name $names }}{{ fail (printf "two pools are named %s" .name) }}{{ end }}
{{- $names = append $names .name }}
{{- end }}
{{- range include "kueue-queue.pools" . | fromYamlArray }}
{{- if .level }}
---
apiVersion: kueue.x-k8s.io/{{ $.Values.kueue.apiVersion }}
kind: Topology
metadata:
  name: {{ .flavor | quote }}
  labels:
    {{- include "kueue-queue.labels" $ | nindent 4 }}
spec:
  # With the host as the lowest level, Kueue heeds taints and the nodes that a job excludes.
  levels:
    - nodeLabel: {{ .level | quote }}
    - nodeLabel: kubernetes.io/hostname
{{- end }}
---
apiVersion: kueue.x-k8s.io/{{ $.Values.kueue.apiVersion }}
kind: ResourceFlavor
metadata:
  name: {{ .flavor | quote }}
  labels:
    {{- include "kueue-queue.labels" $ | nindent 4 }}
spec:
  nodeLabels: {{ toJson .labels }}
  {{- if .level }}
  topologyName: {{ .flavor | quote }}
  {{- end }}
  # The usual taints of GPU pools.
  tolerations:
    - {key: {{ .gpuResource | quote }}, operator: Exists, effect: NoSchedule}
    - {key: sku, operator: Equal, value: gpu, effect: NoSchedule}
    {{- if .spot }}
    - {key: kubernetes.azure.com/scalesetpriority, operator: Equal, value: spot, effect: NoSchedule}
    {{- end }}
{{- end }}
