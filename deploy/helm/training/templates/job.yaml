{{- $values := .Values }}
{{- $submission := randAlphaNum 20 }}
{{- $replicas := dict "Master" 1 }}
{{- $devices := dict }}
{{- if not $values.prepareOnly }}
  {{- if gt (int $values.nodes) 1 }}{{ $_ := set $replicas "Worker" (sub (int $values.nodes) 1) }}{{ end }}
  {{- if $values.gpusPerNode }}{{ $_ := set $devices $values.gpuResource (int $values.gpusPerNode) }}{{ end }}
  {{- if $values.rdma.count }}{{ $_ := set $devices $values.rdma.resource (int $values.rdma.count) }}{{ end }}
{{- end }}
{{- $resources := mergeOverwrite (dict "limits" $devices) (deepCopy $values.resources) }}
{{- $nvlink := and $values.nvlink.enabled (not $values.prepareOnly) }}
{{- $affinity := deepCopy $values.podAffinity }}
{{- if $nvlink }}
  {{- $_ := set $resources "claims" (append ($resources.claims | default list) (dict "name" "nvlink")) }}
  {{- $selector := dict "matchLabels" (dict "muster/submission" $submission) }}
  {{- $term := dict "labelSelector" $selector "topologyKey" "nvidia.com/gpu.clique" }}
  {{- $strength := printf "%sDuringSchedulingIgnoredDuringExecution" (ternary "required" "preferred" $values.nvlink.oneClique) }}
  {{- $entry := ternary $term (dict "weight" 100 "podAffinityTerm" $term) $values.nvlink.oneClique }}
  {{- $_ := set $affinity $strength (append (get $affinity $strength | default list) $entry) }}
{{- end }}
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    app.kubernetes.io/name: muster-training
    {{- with $values.kueue.queueName }}
    kueue.x-k8s.io/queue-name: {{ . | quote }}
    {{- end }}
spec:
  runPolicy:
    # Pods that have ended keep their logs.
    cleanPodPolicy: Running
  pytorchReplicaSpecs:
    {{- range $kind, $count := $replicas }}
    {{ $kind }}:
      replicas: {{ $count }}
      # The operator replaces a pod that exits with 128 or more, and fails the job for less. muster counts restarts.
      restartPolicy: ExitCode
      template:
        metadata:
          labels:
            app.kubernetes.io/name: muster-training
            muster/submission: {{ $submission | quote }}
            sidecar.istio.io/inject: "false"
          {{- if and $values.kueue.topology $replicas.Worker }}
          annotations:
            kueue.x-k8s.io/podset-{{ ternary "required" "preferred" $values.kueue.topologyRequired }}-topology: {{ $values.kueue.topology | quote }}
            # The first pod and the others are placed as one.
            kueue.x-k8s.io/podset-group-name: ranks
          {{- end }}
        spec:
          serviceAccountName: {{ $.Release.Name | quote }}
          automountServiceAccountToken: {{ eq $kind "Master" }}
          enableServiceLinks: false
          imagePullSecrets: {{ $values.imagePullSecrets | toJson }}
          nodeSelector: {{ $values.nodeSelector | toJson }}
          tolerations: {{ $values.tolerations | toJson }}
          affinity:
            {{- with $affinity }}
            podAffinity: {{ . | toJson }}
            {{- end }}
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  # muster appends each node that it excludes. The list may not be empty.
                  - matchFields:
                      - {key: metadata.name, operator: NotIn, values: [no-node-yet]}
                    {{- with $values.nodeMatchExpressions }}
                    matchExpressions: {{ . | toJson }}
                    {{- end }}
          {{- if $nvlink }}
          resourceClaims:
            - {name: nvlink, resourceClaimTemplateName: {{ $values.nvlink.claimTemplate | default $.Release.Name | quote }}}
          {{- end }}
          initContainers:
            - name: muster
              image: {{ $values.musterImage | quote }}
              command: [sh, -c, 'sh /muster/plan/bundle.sh muster /muster/bin && cp "`command -v kubectl`" /muster/bin/']
              volumeMounts:
                - {name: plan, mountPath: /muster/plan}
                - {name: muster, mountPath: /muster/bin}
          containers:
            - name: pytorch
              image: {{ $values.image | quote }}
              command: [/muster/bin/muster, train, run, /muster/plan{{ if $values.prepareOnly }}, --prepare-only{{ end }}]
              terminationMessagePolicy: FallbackToLogsOnError
              env:
                - {name: MUSTER_JOB, value: {{ $.Release.Name | quote }}}
                - {name: MUSTER_SUBMISSION, value: {{ $submission | quote }}}
                - {name: MUSTER_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
                # The job changes this, the fourth entry, to have Kueue place it anew.
                - {name: MUSTER_PLACEMENT, value: first}
              {{- with $values.secret }}
              envFrom:
                - secretRef: {name: {{ . | quote }}}
              {{- end }}
              resources: {{ $resources | toJson }}
              securityContext: {{ $values.securityContext | toJson }}
              volumeMounts:
                - {name: plan, mountPath: /muster/plan}
                - {name: muster, mountPath: /muster/bin}
                - {name: shm, mountPath: /dev/shm}
                - {name: storage, mountPath: {{ $values.storage.mount | quote }}}
                {{- range $values.volumeMounts }}
                - {{ . | toJson }}
                {{- end }}
          volumes:
            - {name: plan, configMap: {name: {{ $.Release.Name | quote }}}}
            - {name: muster, emptyDir: {}}
            - {name: shm, emptyDir: {medium: Memory, sizeLimit: {{ $values.shmSize | quote }}}}
            - {name: storage, persistentVolumeClaim: {claimName: {{ $values.storage.claim | quote }}}}
            {{- range $values.volumes }}
            - {{ . | toJson }}
            {{- end }}
    {{- end }}
