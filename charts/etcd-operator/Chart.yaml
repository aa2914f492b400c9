apiVersion: v2
name: etcd-operator
description: Creates, scales, heals, backs up and restores etcd clusters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
