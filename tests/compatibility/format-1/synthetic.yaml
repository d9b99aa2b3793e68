# Made up, and frozen: add a file for a new key, and never edit this one.
format: 1
kind: synthetic-data
attack: {name: An attack, access: Everything, sees: [checkpoints, host], active: true}
tables:
  train: {file: train.csv, sha256: 55aa7e77f98b607a8a7f406a0e36f3e64713ba1ae0ed6f58d029d9d0d9894626}
  holdout: holdout.csv
  synthetic: synthetic.jsonl
  categorical: zone
  unit_column: person
  ignore: [id]
anonymeter:
  singling_out: &counts
    train: {trials: 500, successes: 11}
    holdout: {trials: 500, successes: 10}
    guessing: {trials: 500, successes: 2}
  linkability: *counts
  inference: *counts
