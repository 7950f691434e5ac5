apiVersion: v2
name: streamcluster
description: The StreamCluster operator, which runs Kafka-protocol brokers and benchmarks them
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [kafka, streaming, operator, benchmark]
