{{- with .Values.dynamicStorage }}
# The storage chart looks this up, so that its dynamic claims lie in a group that outlives the cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: muster-storage
  namespace: muster
data: {{ toJson . }}
{{- end }}
