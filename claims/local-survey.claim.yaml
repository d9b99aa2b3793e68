format: 1
id: coin-flip-survey
title: A yes-or-no survey, answered by coin flips
asset: Each respondent's true answer
adversary:
  access: Every answer as it leaves the respondent, the collector's copy included
allowed_output: The share who would say yes
evidence_level: Made up, on the textbook design. A fair coin decides between the truth and a second coin, so ε = ln 3.

dp:
  trust_model: local
  unit: respondent
  adjacency: replace
  bounds: {records_per_unit: 1}
  accountant: analytic
  releases:
    - id: answers
      mechanisms:
        - {kind: randomized-response, categories: 2, noise_probability: 0.5}
  guarantees:
    - {epsilon: 1.0987, delta: 0}
    - {fpr: 0.25, tpr: 0.751}

unprotected:
  - Who took part.
sources:
  - Dwork and Roth, "The Algorithmic Foundations of Differential Privacy", 2014, section 3.2
