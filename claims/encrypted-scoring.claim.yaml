format: 1
id: encrypted-scoring
title: A risk score, computed under encryption
asset: A patient's measurements
adversary:
  access: The server that computes the score
  sees: host
allowed_output: A risk score
evidence_level: Made up

he:
  scheme: ckks
  security_bits: 128
  ring_dimension: 8192
  modulus_bits: 200 # primes of 60, 40, 40 and 60 bits
  secret: ternary
  adversary_model: semi-honest
  parties: [patient, server]
  computing_parties: server
  key_holders: patient
  collusion_threshold: 1
  allowed_output: The score, decrypted on the patient's device
  output_to_owner: true
