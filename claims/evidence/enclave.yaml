# Made up: no enclave was run. A real file copies these fields from the tool that read the attestation.
format: 1
kind: attestation
checked_by: The vendor's verification tool
result:
  date: 2026-03-01
  signature: accepted
  measurement: 6289245eb1f2dd1a2c488b3996f5021f21ded15f7ba2e2f79d2570547e6dd5f63e73eedfd5af0aa3c9c1ba75d4f60b1b
  debug: false
  security_version: {snp: 23, microcode: 213}
inspection: {logs: nothing-found, storage: nothing-found, traffic: nothing-found}
side_channel_review: [timing, access-patterns, traffic-analysis]
