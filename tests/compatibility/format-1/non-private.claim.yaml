# Made up, and frozen: add a file for a new key, and never edit this one.
format: 1
id: non-private
title: A claim
asset: Records
allowed_output: Results
adversary: {access: Everything}
dp:
  trust_model: local
  unit: example
  adjacency: replace
  bounds: {records_per_unit: 1}
  dataset: raw
  accountant: basic
  releases: [{id: all, mechanisms: [{kind: non-private}]}]
  guarantees: [{epsilon: 1, delta: 0}]
