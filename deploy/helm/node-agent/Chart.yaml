apiVersion: v2
name: node-agent
kubeVersion: ">=1.30.0-0"
description: Labels each GPU node, keeps checking its health, and serves the results as metrics
version: 0.2.0
appVersion: 0.2.0
