# Written by examples/query_diabetes.py: the sizes were measured, and the questions are made up.
format: 1
kind: query
log: queries-careful.csv
