apiVersion: v2
name: storage
description: A claim that every node can mount, on BlobFuse, Azure Managed Lustre or Azure NetApp Files
version: 0.2.0
appVersion: 0.2.0
