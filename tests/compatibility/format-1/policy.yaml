# Made up, and frozen: add a file for a new key, and never edit this one.
format: 1
ceilings: [{epsilon: 8, delta: 1e-5}, {mu: 2, tail: 1e-10}, {rho: 1}, {fpr: 0.01, tpr: 0.3}]
max_delta: 1e-5
max_tail: 1e-8
max_regret: 0.02
min_security_bits: 128
allowed:
  units: [{name: user, period: day}]
  adjacencies: [add-remove]
  samplers: [poisson]
  adversary_models: [malicious]
required:
  basis: recomputed
  fields: [owners, dp.population]
  evidence: [membership-inference, reconstruction, synthetic-data, query, attestation]
  stress_tests: [collusion]
confidence: 0.95
severity: {control-missing: error}
waivers: [{rule: not-allowed, claim: earlier.claim.yaml, reason: Agreed, expires: 2999-01-01}]
budgets: [{dataset: visits, claims: ., ceilings: [{rho: 0.125}]}]
