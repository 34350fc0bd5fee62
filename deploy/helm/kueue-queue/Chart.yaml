apiVersion: v2
name: kueue-queue
description: A Kueue queue whose quota is one or more pools of GPU nodes
version: 0.2.0
appVersion: 0.2.0
