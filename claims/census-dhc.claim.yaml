format: 1
id: us-census-2020-dhc
title: 2020 US Census, demographic and housing characteristics, with the earlier redistricting data
asset: Each person's census response
adversary:
  access: Every published table of both releases
  knowledge: Large outside databases
allowed_output: Tables of age, sex, race, households and housing
evidence_level: Published

dp:
  trust_model: central
  unit: person
  adjacency: replace
  bounds: {records_per_unit: 1}
  population: 331_000_000
  accountant: zcdp
  releases:
    - claim: census-redistricting.claim.yaml   # the same responses, so its budget counts too
    - id: dhc
      date: "2023-05-25"
      mechanisms:
        - {kind: zcdp, name: person tables, rho: 4.96}
        - {kind: zcdp, name: housing unit tables, rho: 7.70}
  guarantees:
    - {rho: 15.29}

assumptions:
  - A change to one person's response changes at most one housing unit's record.
unprotected:
  - The population of each state.
  - The number of housing units, and of occupied group quarters by type, in each block.
untested:
  - Later products from the same responses, which spend more.
sources:
  - OpenDP deployments registry, the record of the Demographic and Housing Characteristics File
