"""Makes two synthetic tables from scikit-learn's diabetes data, and writes them with the real ones.

    python examples/synthesize_diabetes.py [FOLDER]

One synthesizer draws each column on its own from a noisy histogram. The other moves a few values of a real record.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes

# Fixed without a look at the data: the range of each column, in BINS bins.
RANGES = {"age": (15, 85), "bmi": (15, 45), "bp": (60, 135), "s1": (90, 310), "s3": (20, 100), "s6": (55, 125)}
BINS, SCALE = 8, 3.5


def real_records():
    data = load_diabetes(scaled=False)
    columns = dict(zip(data.feature_names, data.data.T, strict=True))
    return [
        {"sex": f"group {columns['sex'][row]:.0f}", **{name: round(columns[name][row], 1) for name in RANGES}}
        for row in range(len(data.data))
    ]


def noisy_choice(random, counts, size):
    weights = np.maximum(counts + random.laplace(scale=SCALE, size=len(counts)), 1e-9)
    return random.choice(len(counts), size, p=weights / weights.sum())


def from_histograms(random, train, size):
    groups = ["group 1", "group 2"]
    counts = np.array([sum(record["sex"] == group for record in train) for group in groups])
    columns = {"sex": [groups[index] for index in noisy_choice(random, counts, size)]}
    for name, (low, high) in RANGES.items():
        counts, _ = np.histogram(np.clip([record[name] for record in train], low, high), BINS, (low, high))
        places = (noisy_choice(random, counts, size) + random.random(size)) / BINS
        columns[name] = np.round(low + (high - low) * places, 1)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def by_moving_values(random, train, size):
    records = [dict(train[index]) for index in random.integers(len(train), size=size)]
    for record in records:
        for name, (low, high) in RANGES.items():
            if random.random() < 0.2:
                record[name] = round(record[name] + random.normal(scale=(high - low) / 20), 1)
    return records


def main(folder):
    random = np.random.default_rng(1)
    train, holdout = np.array_split(random.permutation(real_records()), 2)
    tables = {
        "train": train,
        "holdout": holdout,
        "histograms": from_histograms(random, train, 200),
        "moved": by_moving_values(random, train, 200),
    }
    for name, records in tables.items():
        with (folder / f"diabetes-{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, ["sex", *RANGES], lineterminator="\n")
            writer.writeheader()
            writer.writerows(records)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent / "claims" / "evidence")
