format: 1
id: user-level-fine-tuning
title: A model that protects each user, from training that clips each example
asset: Everything that one user wrote
adversary:
  access: The final weights and every checkpoint
allowed_output: Model weights
evidence_level: Made up. The figure agrees with dp-accounting's mixture of Gaussians.

dp:
  trust_model: central
  unit: user
  adjacency: add-remove
  bounds: {records_per_unit: 8}   # each user's examples are capped at 8 before training
  population: 100_000
  accountant: pld
  releases:
    - id: v1
      mechanisms:
        - {kind: dp-sgd, sampling: poisson, noise_multiplier: 2, clip_norm: 1, sample_rate: 0.005, steps: 2000}
  guarantees:
    - {epsilon: 4.78, delta: 1e-6}
    - {mu: 0.99}

sources:
  - The analysis is that of MixtureOfGaussiansDpEvent in dp-accounting 0.6.0.
