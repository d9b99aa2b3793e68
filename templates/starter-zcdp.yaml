# A privclaim starter. Every value here is made up: replace them all, then run `privclaim verify` on this file.
# For help in your editor, run `privclaim schema claim > claim.schema.json` and add this line, with its "#":
#   "# yaml-language-server: $schema=claim.schema.json"
format: 1
id: my-budget
title: My privacy budget, in zCDP
asset: Each person's record                     # what is protected
adversary:
  access: Every published table
allowed_output: Noisy tables
evidence_level: Made up                         # or measured, or published (then list `sources`)

dp:
  trust_model: central                          # central | local | distributed
  unit: person                                  # whose data is hidden
  adjacency: replace                            # add-remove | replace | zero-out
  bounds:
    records_per_unit: 1
  population: 1_000_000                         # how many units
  accountant: zcdp                              # what gave you your figure

  releases:                                     # add `- claim: earlier.claim.yaml` to count earlier releases
    - id: first-tables
      mechanisms:
        # These are black boxes: their ρ is taken on trust. Where you know the noise, name it instead.
        - kind: sequence
          subtotal: {rho: 0.3}                  # checked against its parts
          mechanisms:
            - {kind: zcdp, name: age by region, rho: 0.1}
            - {kind: zcdp, name: income by region, rho: 0.2}

  guarantees:                                   # each is checked on its own; always round up
    - {rho: 0.3}
    - {epsilon: 5.2, delta: 1e-10}
