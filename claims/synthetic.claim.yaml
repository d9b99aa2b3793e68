format: 1
id: synthetic-diabetes
title: Synthetic patients, drawn from noisy histograms
asset: The records of 221 patients in scikit-learn's diabetes data
adversary:
  access: The synthetic table
  sees: outputs
allowed_output: 200 synthetic records
evidence_level: Measured, by examples/synthesize_diabetes.py

dp:
  trust_model: central
  unit: patient
  adjacency: add-remove
  bounds: {records_per_unit: 1}
  accountant: basic
  releases:
    - id: v1
      mechanisms:
        - {kind: laplace, name: one histogram for each column, sensitivity: 1, scale: 3.5, count: 7}
  guarantees:
    - {epsilon: 2, delta: 0}

evidence:
  - file: evidence/synthetic-histograms.yaml
    accept: {max_exact_copies: 0, max_share_nearer_train: 0.6}
