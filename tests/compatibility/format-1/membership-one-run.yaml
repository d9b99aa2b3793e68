# Made up, and frozen: add a file for a new key, and never edit this one.
format: 1
kind: membership-inference
attack: {name: An attack, access: Everything, sees: [checkpoints, host], active: true}
design: one-run
unit: {name: user, period: day}
adjacency: add-remove
threshold: fixed-in-advance
adaptive: false
result: {canaries: 2000, guesses: 200, correct: 110, members: 1000}
control: {canaries: 2000, guesses: 200, correct: 200}
negative_control:
  scores: scores.csv
  member_if: lower
  score_column: loss
  member_column: in
  fpr: 0.1
  sha256: 98a6424e93920694337764132742a29768361c6978d3710218508d626ab8a02c
