# A privclaim starter. Every value here is made up: replace them all, then run `privclaim verify` on this file.
# For help in your editor, run `privclaim schema claim > claim.schema.json` and add this line, with its "#":
#   "# yaml-language-server: $schema=claim.schema.json"
format: 1
id: my-daily-counts
title: My daily counts, with Laplace noise
asset: What each user did on one day            # what is protected
adversary:
  access: Every daily report
allowed_output: Noisy daily counts
evidence_level: Made up                         # or measured, or published (then list `sources`)

dp:
  trust_model: central                          # central | local | distributed
  unit: {name: user, period: day}               # only one day of a user's data is hidden
  adjacency: add-remove                         # add-remove | replace | zero-out
  bounds:                                       # what your pipeline enforces for each user and day
    partitions_per_unit: 2                      # the most cells that one unit can touch
    value_range: [0, 1]                         # its total in each
  population: 100_000                           # how many units
  accountant: basic                             # what gave you your figure: basic | pld | other

  releases:
    - id: daily-report
      each_period: true                         # fresh noise each day, on that day's data alone
      mechanisms:
        - {kind: laplace, scale: 20}            # the sensitivity is derived from the bounds

  guarantees:                                   # each is checked on its own; always round up
    - {epsilon: 0.1, delta: 0}                  # for one day
    - {epsilon: 6.9, delta: 1e-6, periods: 365} # for a user who is there all year
