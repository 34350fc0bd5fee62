apiVersion: v2
name: hardware
description: What the operators need to be told about Azure's GPU machines
version: 0.2.0
