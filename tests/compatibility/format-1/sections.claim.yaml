# Made up, and frozen: add a file for a new key, and never edit this one.
format: 1
id: sections
title: A claim
asset: Records
allowed_output: Results
adversary: {access: Everything, sees: [checkpoints, host], active: true, knowledge: The rest, budget: None}
dp:
  trust_model: distributed
  unit: {name: user, period: day}
  adjacency: add-remove
  bounds: {partitions_per_unit: 4, value_range: [0, 1]}
  dataset: [visits]
  population: 60_000
  accountant: pld
  releases:
    - claim: earlier.claim.yaml
    - id: second
      date: 2020-01-01
      count: 4
      each_period: true
      mechanisms: [{kind: gaussian, name: counts, sigma: 10}]
  guarantees: # μ² is 0.3² + 4 × 0.2²
    - {mu: 0.5, tail: 1e-9, max_regret: 0.01}
    - {epsilon: 2, delta: 1e-5}
    - {fpr: 0.01, tpr: 0.034}
    - {rho: 1.5, unit: couple, group_size: 2, periods: 3}
he:
  scheme: bgv
  security_bits: 128
  ring_dimension: 8192
  modulus_bits: 218
  secret: ternary
  adversary_model: malicious
  parties: [server, {name: trustee, count: 5}]
  computing_parties: server
  key_holders: trustee
  key_threshold: 3
  collusion_threshold: 3
  allowed_output: Noisy counts
  output_to_owner: false
mpc:
  scheme: shamir
  security: statistical
  security_bits: 40
  adversary_model: malicious
  parties: [{name: trustee, count: 5}]
  computing_parties: [trustee]
  collusion_threshold: 2
  allowed_output: The key shares
tee:
  platform: A processor
  trusted_components: [The processor, The image]
  image: {name: An image, measurement: {pcr0: abababababababababababababababababababababababababababababababab}}
  attestation_policy: {max_age_days: 7, min_security_version: 3}
  excluded_attacks: [physical]
  used_until: 2020-01-02
evidence:
  - file: membership-counts.yaml
    sha256: cb74db29febf125d8a943b1070a7fc735970bce75a0489712d3cc719e74fc23e
    accept: {max_tpr: 0.05, at_fpr: 0.01}
  - membership-one-run.yaml
  - {file: reconstruction-known.yaml, accept: {max_success_rate: 0.03}}
  - reconstruction-measured.yaml
  - {file: synthetic.yaml, accept: {max_exact_copies: 0, max_share_nearer_train: 0.7, max_risk: 0.1}}
  - {file: query.yaml, accept: {min_cohort_size: 5}}
  - attestation.yaml
stress_tests: [{condition: collusion, outcome: nothing-found, detail: Two trustees}]
subject:
  name: A table
  version: 1.10
  artifacts: [{file: weights.bin, sha256: b0e76ff73bda4879cbe86fd7040b54dda54b7dfd96a4f2c0724c07814da7fefd}]
owners: A team
workload: Counting
assumptions: [The bounds are enforced]
unprotected: The list of places
untested: Timing
tuning: None was done
baselines: [{metric: Error, value: 0, configuration: No noise}]
utility: [{metric: Error, value: 10, configuration: {sigma: 10}}]
cost: [{metric: Time, value: 1 s, configuration: {he: true}}]
failure_cases: Small places
reversal_condition: An audit refutes it
evidence_level: Made up
sources: [None]
x-ticket: 12
