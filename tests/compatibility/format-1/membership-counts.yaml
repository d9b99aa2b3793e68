# Made up, and frozen: add a file for a new key, and never edit this one.
format: 1
kind: membership-inference
attack:
  name: Loss threshold
  access: Everything
  sees: [checkpoints, host]
  active: true
  knowledge: The other records
  budget: One run for each trial
  seed: 1
  versions: {numpy: 1.26}
  configuration: Defaults
design: independent-runs
unit: {name: user, period: day}
adjacency: add-remove
threshold: tuning-split
confidence: 0.99
result: {members: 1000, true_positives: 20, nonmembers: 1000, false_positives: 10}
control: {members: 1000, true_positives: 900, nonmembers: 1000, false_positives: 10}
negative_control: {members: 1000, true_positives: 10, nonmembers: 1000, false_positives: 10}
