# Built from deploy/container/Containerfile.muster. There is no public image.
image: localhost/muster:0.2.0
imagePullSecrets: []

# Which nodes, such as agentpool: gpu. Default: all.
nodeSelector: {}
# A tainted or cordoned node is the one most worth watching.
tolerations:
  - operator: Exists
# nvidia, where NVIDIA's is not the default container runtime.
runtimeClassName: ""
priorityClassName: ""
resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 512Mi}

# The content of muster.yaml, less its version: a profile, waivers and your own checks.
config: {}

# Runs `muster nodes label` at the start, and again at each interval.
label:
  enabled: true
  intervalSeconds: 3600

# Runs `muster watch`, which repeats the passive checks and serves /metrics.
watch:
  enabled: true
  port: 9428
  extraArgs: []

# Has the Prometheus operator scrape the agents.
monitor:
  enabled: false
  # Those by which your Prometheus picks its monitors and rules, such as release: kube-prometheus.
  labels: {}
  interval: 30s
