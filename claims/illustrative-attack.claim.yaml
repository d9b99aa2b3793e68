format: 1
id: illustrative-attack
title: An illustrative claim that rests on an attack alone
asset: Who was in the training data
adversary:
  access: Predictions
allowed_output: Predictions
evidence_level: Illustrative. The counts are made up.

# There is no `dp` section, so this says only that one attack did poorly: it found 80 of 1,000 members,
# and 300 in an unprotected model, at 10 false positives among 1,000.
evidence:
  - file: evidence/illustrative.yaml
    accept: {max_tpr: 0.1, at_fpr: 0.01}

untested:
  - Stronger attacks, such as those that train shadow models.
