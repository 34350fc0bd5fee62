apiVersion: v2
name: training
description: A PyTorchJob that checks its nodes and resumes without those that fail; `muster train plan` writes its values
version: 0.2.0
appVersion: 0.2.0
