# Made up: no enclave was run.
format: 1
kind: attestation
checked_by: The vendor's verification tool
result:
  date: 2025-11-20
  signature: accepted
  measurement: 700da4e528466c3b334c52790c2c14cf448cefc8ebb732bec44c8c4050e23bb36a25b114f540ad6418ef83188452ab0a
  debug: true
  security_version: {snp: 23, microcode: 209}
inspection: {logs: plaintext-found}
