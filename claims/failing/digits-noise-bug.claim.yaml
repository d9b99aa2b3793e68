# The declared parameters are those of the honest run, so accounting alone passes. Only the audit sees the bug.
format: 1
id: digits-noise-bug
title: The same classifier, with its noise divided by the batch size
asset: Training images and their labels
adversary:
  access: Every noisy gradient
allowed_output: Model weights
workload: A network with 32 hidden units, on 1,437 of scikit-learn's handwritten digits
evidence_level: Measured, by examples/audit_digits.py

dp:
  trust_model: central
  unit: example
  adjacency: add-remove
  bounds: {records_per_unit: 1}
  population: 1437
  accountant: pld
  releases:
    - id: v1
      mechanisms:
        - {kind: dp-sgd, sampling: poisson, noise_multiplier: 1.5, clip_norm: 1, sample_rate: 1/23, steps: 345}
  guarantees:
    - {epsilon: 2.68, delta: 1e-5}
    - {mu: 0.68, max_regret: 0.02}

evidence:
  - file: ../evidence/digits-bug.yaml
    sha256: 17708ee006929c4ef6afadf7db2c1e3eb3262b422f173eb1582024c164b8f5b5

untested:
  - Clipping. The canaries have norm 1 already, so they would not show a fault in it.
