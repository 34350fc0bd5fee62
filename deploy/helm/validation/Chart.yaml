apiVersion: v2
name: validation
description: Jobs that validate a GPU cluster, by health check, all-reduce and fio
version: 0.2.0
appVersion: 0.2.0
