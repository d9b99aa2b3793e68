# Measured: written by examples/audit_digits.py. The model's test accuracy was 86.9%.
format: 1
kind: membership-inference
attack:
  name: Gradient canaries, scored by their likelihood ratio
  access: Every noisy gradient
  knowledge: The coordinate of each canary, and the real examples in each batch
  seed: 1
design: one-run
unit: example
adjacency: add-remove
result:
  scores: digits-honest.csv
  member_if: higher
  sha256: b75d41c6ebb10979cec7245dd3a2dea768a61d1568a6d9a806bd0e0afcb6ac28
control:
  scores: digits-control.csv
  member_if: higher
  sha256: a10595590ff333c5b58fa10dae52b08c96cb3c920e74fe2e6a6f39652b4cd0af
negative_control:
  scores: digits-negative.csv
  member_if: higher
  sha256: 61b80172e477ff061ddaeb285c45b1597f67e9bfda039411d16254f0ebfab9db
