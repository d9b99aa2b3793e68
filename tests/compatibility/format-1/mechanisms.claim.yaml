# Made up, and frozen: add a file for a new key, and never edit this one.
format: 1
id: mechanisms
title: A claim
asset: Records
allowed_output: Results
adversary: {access: Everything}
dp:
  trust_model: central
  unit: example
  adjacency: zero-out
  bounds: {records_per_unit: 1}
  dataset: examples
  accountant: other
  releases:
    - id: noise
      mechanisms:
        - {kind: gaussian, sigma: 20, sensitivity: 1, per: unit}
        - {kind: discrete-gaussian, sigma: 20, sensitivity: 1}
        - {kind: laplace, scale: 20, bounds: {partitions_per_unit: 1, value_range: [0, 1], fixed_partition: true}}
        - {kind: discrete-laplace, scale: 20, sensitivity: 1}
        - {kind: randomized-response, categories: 4, noise_probability: 0.99}
        - {kind: randomized-response, categories: 2, epsilon: 0.05}
        - {kind: exponential, epsilon: 0.05}
        - {kind: partition-selection, noise: laplace, scale: 20, threshold: 400, bounds: {partitions_per_unit: 1}}
    - id: training
      mechanisms:
        - &sgd {kind: dp-sgd, sampling: poisson, noise_multiplier: 20, clip_norm: 1, sample_rate: 1/100, steps: 10}
        - {<<: *sgd, sampling: truncated-poisson, dataset_size: 1000, max_batch_size: 50}
        - {<<: *sgd, sampling: fixed-size, batch_size: 10, dataset_size: 1000, microbatching: true}
        - {kind: dp-sgd, sampling: shuffle, noise_multiplier: 20, clip_norm: 1, sample_rate: 0.01, epochs: 1}
        - {kind: dp-sgd, sampling: poisson, clip_norm: 1, history: opacus.json}
        - {kind: dp-ftrl, noise_multiplier: 40, clip_norm: 1, squared_sensitivity: 4}
        - {kind: dp-ftrl, noise_multiplier: 40, clip_norm: 1, bands: 4, participations: 2, min_separation: 4}
    - id: nested
      mechanisms:
        - kind: sequence
          subtotal: {epsilon: 0.1, delta: 1e-9}
          mechanisms: [{kind: pure-dp, epsilon: 0.05}, {kind: approx-dp, epsilon: 0.05, delta: 1e-9}]
        - {kind: parallel, max_parts: 1, fixed_partition: true, mechanisms: [{kind: zcdp, rho: 0.001, parts: 9}]}
        - {kind: subsampled, rate: 0.1, mechanisms: [{kind: gdp, mu: 0.05}]}
        - {kind: best-of, trials: {distribution: geometric, mean: 5}, mechanisms: [{kind: pure-dp, epsilon: 0.02}]}
        - {kind: rdp, orders: [2, 64], epsilons: [0.001, 0.05]}
        - {kind: post-processing}
  guarantees: [{epsilon: 5, delta: 1e-5}]
