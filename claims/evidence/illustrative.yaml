# Illustrative: these counts are made up.
format: 1
kind: membership-inference
attack: {name: Loss threshold, access: Predictions}
design: independent-runs
unit: example
adjacency: add-remove
threshold: tuning-split
result: {members: 1000, true_positives: 80, nonmembers: 1000, false_positives: 10}
control: {members: 1000, true_positives: 300, nonmembers: 1000, false_positives: 10}
