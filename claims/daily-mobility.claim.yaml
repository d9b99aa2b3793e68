format: 1
id: community-mobility-2020
title: Google's COVID-19 Community Mobility Reports
asset: Where one user went on one day
adversary:
  access: Every daily report
allowed_output: Daily changes in visits to kinds of place, by region
evidence_level: Published budget for one day. The figure for a year is recomputed from it.

dp:
  trust_model: central
  unit: {name: user, period: day}
  adjacency: add-remove
  bounds: {partitions_per_unit: 1, value_range: [0, 1]}
  accountant: basic
  releases:
    - id: daily
      date: 2020
      each_period: true
      mechanisms:
        - kind: sequence
          name: visits to public places
          bounds: {partitions_per_unit: 4}
          subtotal: {epsilon: 1.76, delta: 0}
          mechanisms: &three-levels
            - {kind: laplace, name: country, scale: 100/11}
            - {kind: laplace, name: state, scale: 100/11}
            - {kind: laplace, name: county, scale: 50/11}
        - {kind: sequence, name: time at home, subtotal: {epsilon: 0.44, delta: 0}, mechanisms: *three-levels}
        - {kind: sequence, name: workplaces, subtotal: {epsilon: 0.44, delta: 0}, mechanisms: *three-levels}
        - {kind: post-processing, name: change from the baseline}
  guarantees:
    - {epsilon: 2.64, delta: 0}
    # A small figure for one day is a large one for someone who is there every day.
    - {epsilon: 963.6, delta: 0, periods: 365}

assumptions:
  - Time at home is a noisy mean. It is written here as one noisy count with the same ε at each level.
sources:
  - OpenDP deployments registry, "Community Mobility Place Visits", which cites arXiv:2004.04145
