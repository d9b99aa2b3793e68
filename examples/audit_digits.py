"""Audits DP-SGD on scikit-learn's digits with gradient canaries, and writes the scores and evidence files.

    python examples/audit_digits.py [FOLDER]

It trains four times: honestly, with a planted bug, without noise (the control), and without the canaries (the negative
control). A canary is a gradient of norm 1 along a coordinate of its own, sampled like any example.
"""

import hashlib
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

NOISE, RATE, STEPS, LEARNING_RATE = 1.5, 1 / 23, 345, 0.3
TRAINING_SIZE, HIDDEN, CANARIES = 1437, 32, 2000
BATCH = RATE * TRAINING_SIZE

EVIDENCE = """\
# Measured: written by examples/audit_digits.py. The model's test accuracy was {accuracy:.1%}.
format: 1
kind: membership-inference
attack:
  name: Gradient canaries, scored by their likelihood ratio
  access: Every noisy gradient
  knowledge: The coordinate of each canary, and the real examples in each batch
  seed: {seed}
design: one-run
unit: example
adjacency: add-remove
result: {result}
control: {control}
negative_control: {negative}
"""


def forward(weights, images):
    first, second = weights[: 65 * HIDDEN].reshape(65, HIDDEN), weights[65 * HIDDEN :].reshape(HIDDEN, 10)
    hidden = np.tanh(images @ first)
    exponentials = np.exp(hidden @ second)
    return hidden, second, exponentials / exponentials.sum(axis=1, keepdims=True)


def clipped_gradient_sum(weights, images, labels):
    hidden, second, probabilities = forward(weights, images)
    errors = probabilities - np.eye(10)[labels]
    back = errors @ second.T * (1 - hidden**2)
    norms = np.sqrt((images**2).sum(1) * (back**2).sum(1) + (hidden**2).sum(1) * (errors**2).sum(1))
    scales = 1 / np.maximum(norms, 1)[:, None]
    return np.concatenate([(images.T @ (back * scales)).ravel(), (hidden.T @ (errors * scales)).ravel()])


def train(seed, noise, with_canaries=True):
    """Returns the coins, the attack's score for each canary, and the test accuracy."""
    random, digits = np.random.default_rng(seed), load_digits()
    images, labels = np.column_stack([digits.data / 16 - 0.3, np.ones(len(digits.data))]), digits.target
    weights = random.normal(scale=0.1, size=75 * HIDDEN)
    coordinates, coins = random.permutation(len(weights))[:CANARIES], random.random(CANARIES) < 0.5
    scores = np.zeros(CANARIES)
    for _ in range(STEPS):
        batch = np.flatnonzero(random.random(TRAINING_SIZE) < RATE)
        known = clipped_gradient_sum(weights, images[batch], labels[batch])
        gradient = known + random.normal(scale=noise, size=len(weights))
        gradient[coordinates] += coins & (random.random(CANARIES) < RATE) & with_canaries
        weights -= LEARNING_RATE * gradient / BATCH
        # DP allows for an adversary who knows every other example. Of the noise it knows only what was declared.
        scores += np.log1p(RATE * np.expm1(((gradient - known)[coordinates] - 0.5) / NOISE**2))
    predictions = forward(weights, images[TRAINING_SIZE:])[2].argmax(axis=1)
    return coins, scores, (predictions == labels[TRAINING_SIZE:]).mean()


def main(folder):
    runs = {
        "honest": (1, NOISE),
        "bug": (2, NOISE / BATCH),  # the noise was scaled for the mean gradient, and added to the sum
        "control": (3, 0),
        "negative": (4, NOISE, False),
    }
    links, accuracies = {}, {}
    for name, arguments in runs.items():
        coins, scores, accuracies[name] = train(*arguments)
        table = "member,score\n" + "".join(f"{coin:d},{score:.5f}\n" for coin, score in zip(coins, scores, strict=True))
        (folder / f"digits-{name}.csv").write_bytes(table.encode())
        digest = hashlib.sha256(table.encode()).hexdigest()
        links[name] = f"\n  scores: digits-{name}.csv\n  member_if: higher\n  sha256: {digest}"
    for name in "honest", "bug":
        text = EVIDENCE.format(accuracy=accuracies[name], seed=runs[name][0], result=links[name], **links)
        (folder / f"digits-{name}.yaml").write_bytes(text.replace(": \n", ":\n").encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent / "claims" / "evidence")
