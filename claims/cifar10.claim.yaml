format: 1
id: de-2022-cifar10
title: CIFAR-10 classifier of De et al. (2022)
asset: Training images and their labels
adversary:
  access: The final weights and every checkpoint
  knowledge: Every other training example
allowed_output: Model weights
evidence_level: Published parameters and ε. The μ and the attack rate are recomputed from them.

dp:
  trust_model: central
  unit: example
  adjacency: add-remove
  bounds: {records_per_unit: 1}
  population: 50_000
  accountant: rdp
  releases:
    - id: epsilon-8
      date: 2022
      mechanisms:
        - kind: dp-sgd
          sampling: poisson
          noise_multiplier: 9.4
          clip_norm: 1
          dataset_size: 50_000
          batch_size: 16_384
          steps: 2_000
  guarantees:
    - {epsilon: 8, delta: 1e-5}
    - {mu: 1.57}
    - {fpr: 0.01, tpr: 0.23}

assumptions:
  - Poisson sampling is assumed, as in the published accounting. We have not confirmed that the data loader did it.
tuning: The cost of choosing the hyperparameters is not counted.
sources:
  - De, Berrada, Hayes, Smith and Balle, "Unlocking High-Accuracy Differentially Private Image Classification
    through Scale", 2022, arXiv:2204.13650
