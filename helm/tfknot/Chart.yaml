apiVersion: v2
name: tfknot
description: Warns before a Terraform or OpenTofu workspace becomes impossible to plan or apply
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.25.0-0"
keywords: [terraform, opentofu, prometheus]
