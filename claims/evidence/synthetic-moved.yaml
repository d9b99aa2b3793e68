# Measured: the tables were written by examples/synthesize_diabetes.py.
format: 1
kind: synthetic-data
tables:
  train: diabetes-train.csv
  holdout: diabetes-holdout.csv
  synthetic: diabetes-moved.csv
