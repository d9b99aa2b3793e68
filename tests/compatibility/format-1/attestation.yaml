# Made up, and frozen: add a file for a new key, and never edit this one.
format: 1
kind: attestation
checked_by: A tool
result:
  date: 2020-01-01
  signature: accepted
  measurement: {pcr0: abababababababababababababababababababababababababababababababab}
  debug: false
  security_version: 3
inspection: {logs: nothing-found, storage: nothing-found, traffic: nothing-found}
side_channel_review: [timing, cache]
