format: 1
id: digits-classifier
title: Handwritten digit classifier, trained with Opacus
asset: Training images and their labels
adversary:
  access: The final weights and every checkpoint
allowed_output: Model weights
workload: A linear model on 1,437 of scikit-learn's handwritten digits, trained with Opacus 1.6.0
evidence_level: Measured. The accountant state is the run's own, and Opacus reported ε = 2.672 for it.

dp:
  trust_model: central
  unit: example
  adjacency: add-remove
  bounds: {records_per_unit: 1}
  population: 1437
  accountant: prv
  releases:
    - id: v1
      mechanisms:
        - kind: dp-sgd
          sampling: poisson
          history: digits-opacus-state.json
          noise_multiplier: 1.5
          clip_norm: 1.0
          dataset_size: 1437
          batch_size: 64
          sample_rate: 1/23   # Opacus samples at one over the number of batches, not at 64/1437
          steps: 345
  guarantees:
    - {epsilon: 2.68, delta: 1e-5}
    - {mu: 0.68, max_regret: 0.02}

assumptions:
  - The run kept Opacus's Poisson sampler. The accountant state does not record that.
utility:
  - {metric: Accuracy, value: 92.5%, configuration: {noise_multiplier: 1.5, steps: 345}}
