format: 1
id: diabetes-queries
title: A query service that stays within its budget
asset: The records of the patients in scikit-learn's diabetes data
adversary:
  access: Every answer
  sees: outputs
allowed_output: Noisy counts
evidence_level: The log was written by examples/query_diabetes.py, for made-up questions

dp:
  trust_model: central
  unit: patient
  adjacency: add-remove
  bounds: {records_per_unit: 1}
  accountant: basic
  releases:
    - id: march
      mechanisms:
        - {kind: laplace, name: counts, sensitivity: 1, scale: 10, count: 10}
  guarantees:
    - {epsilon: 1, delta: 0}

evidence:
  - file: evidence/queries-careful.yaml
    accept: {min_cohort_size: 10}

stress_tests:
  - {condition: repeated-queries, outcome: nothing-found, detail: One question was put six times and got one answer.}
