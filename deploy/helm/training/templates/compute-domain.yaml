{{- if and .Values.nvlink.enabled (not .Values.nvlink.claimTemplate) (not .Values.prepareOnly) }}
apiVersion: resource.nvidia.com/v1beta1
kind: ComputeDomain
metadata:
  name: {{ .Release.Name | quote }}
spec:
  # Pods start without waiting for a number of nodes, so that one can be replaced.
  numNodes: 0
  channel:
    resourceClaimTemplate: {name: {{ .Release.Name | quote }}}
{{- end }}
