"""Puts the same questions about scikit-learn's diabetes data to two services, and writes their logs.

    python examples/query_diabetes.py [FOLDER]

One adds Laplace noise to every count and keeps its answers. The other adds fresh noise each time, and gives exact
means. The analyst's questions and their times are made up. A real log holds true sizes, so keep it private.
"""

import csv
import operator
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes

SCALE = 10
SIGNS = {">=": operator.ge, "<": operator.lt, "=": operator.eq}
QUESTIONS = [
    *(("count", f"age >= {age} & age < {age + 10}") for age in range(20, 80, 10)),
    *[("count", "bmi >= 35")] * 6,
    ("mean bp", "sex = 2 & age >= 20"),
    ("mean bp", "sex = 2 & age >= 21"),
    ("mean bp", "age >= 75"),
]

data = load_diabetes(scaled=False)
columns = dict(zip(data.feature_names, data.data.T, strict=True))


def members(cohort):
    conditions = (condition.split() for condition in cohort.split(" & "))
    return np.all([SIGNS[sign](columns[name], float(value)) for name, sign, value in conditions], axis=0)


def careful(random):
    answers = {}
    for statistic, cohort in QUESTIONS:
        if statistic == "count":
            cached = cohort in answers
            answers.setdefault(cohort, members(cohort).sum() + random.laplace(scale=SCALE))
            yield statistic, cohort, "counts", cached, answers[cohort]


def careless(random):
    for statistic, cohort in QUESTIONS:
        if statistic == "count":
            yield statistic, cohort, "counts", False, members(cohort).sum() + random.laplace(scale=SCALE)
        else:
            yield statistic, cohort, "none", False, columns["bp"][members(cohort)].mean()


def main(folder):
    for service in careful, careless:
        with (folder / f"queries-{service.__name__}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["time", "statistic", "cohort", "size", "mechanism", "cached", "answer"])
            for minute, (statistic, cohort, mechanism, cached, answer) in enumerate(service(np.random.default_rng(1))):
                time, size = f"2026-03-02T10:{minute:02}", members(cohort).sum()
                writer.writerow([time, statistic, cohort, size, mechanism, cached, f"{answer:.2f}"])


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent / "claims" / "evidence")
