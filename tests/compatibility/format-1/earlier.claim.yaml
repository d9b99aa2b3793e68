# Made up, and frozen: add a file for a new key, and never edit this one.
format: 1
id: earlier
title: A claim
asset: Records
allowed_output: Results
adversary: {access: Everything}
dp:
  trust_model: central
  unit: {name: user, period: day}
  adjacency: add-remove
  bounds: {records_per_unit: 1}
  dataset: visits
  accountant: analytic
  releases:
    - {id: first, each_period: true, mechanisms: [{kind: gaussian, sigma: 10, sensitivity: 3}]}
  guarantees: [{mu: 0.3}]
