"""Ranks candidates: a linear score that starts from fixed weights, plus a small network."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tidewalk.auto.features import NAMES
from tidewalk.runtime.jit import Array
from tidewalk.runtime.threads import checkpoint

PRIOR = {
    "moments/lasting": 0.05, "moments/recent": 0.05,
    "tags/lasting": 0.2, "tags/recent": 0.1, "regression/lasting": 0.2, "regression/recent": 0.1,
    "trend/1/16": 0.15, "trend/1/4": 0.2, "trend/1": 0.25, "trend/4": 0.15,
    "own/seen": 0.5, "own/1/2": 0.4, "own/4": 0.5,
}  # fmt: skip
"""What a log too small to learn from gets, and what larger ones start from."""
_HIDDEN, _BATCH, _EPOCHS, _FEWEST_STEPS = 48, 64, 5, 300
_RATE = 0.01
_PENALTY = 10  # in cases: it outweighs a small log's evidence, and not a large one's


class Examples(NamedTuple):
    """Cases by candidates. A case's ``target`` is above 0 on what was chosen, and sums to its weight."""

    features: Array
    is_real: Array
    target: Array


@dataclass(frozen=True, eq=False)
class Ranker:
    linear: Array
    hidden: Array
    bias: Array
    output: Array

    @classmethod
    def prior(cls) -> "Ranker":
        linear = np.array([PRIOR.get(name, 0) for name in NAMES], np.float32)
        return cls(linear, np.zeros((len(NAMES), 0), np.float32), *np.zeros((2, 0), np.float32))

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Ranker":
        return cls(
            *(np.array(saved[name], np.float32) for name in ("linear", "hidden", "bias", "output"))
        )

    def to_json(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}

    def __call__(self, features: Array) -> Array:
        """The log of each candidate's odds, up to a constant for the user."""
        rows = features.reshape(-1, len(NAMES))
        activity = np.maximum(rows @ self.hidden + self.bias, 0)
        return (rows @ self.linear + activity @ self.output).reshape(features.shape[:-1])


def train(examples: Examples, seed: int) -> Ranker:
    """Adam on a softmax over each case's candidates. With few cases the penalties keep the prior."""
    random, (cases, _, size) = np.random.default_rng(seed), examples.features.shape
    sample = examples.features[:: max(1, cases // 500)].reshape(-1, size)
    mean, scale = sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.2)
    start, width = Ranker.prior().linear * scale, _HIDDEN
    weights = [
        start,
        random.normal(0, size**-0.5, (size, width)),
        np.zeros(width),
        random.normal(0, 0.01, width),
    ]
    weights = [values.astype(np.float32) for values in weights]
    first, second, average = ([np.zeros_like(values) for values in weights] for _ in range(3))
    total = examples.target.sum()
    batch = min(cases, _BATCH)
    steps = max(_FEWEST_STEPS, _EPOCHS * cases // batch)
    for step in range(1, steps + 1):
        checkpoint()
        chosen = random.choice(cases, batch, replace=False)
        rows, target = (
            ((examples.features[chosen] - mean) / scale).reshape(-1, size),
            examples.target[chosen],
        )
        linear, hidden, bias, output = weights
        activity = np.maximum(rows @ hidden + bias, 0)
        logits = np.where(
            examples.is_real[chosen], (rows @ linear + activity @ output).reshape(batch, -1), -30
        )
        odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
        error = (odds * (target.sum(axis=1) / odds.sum(axis=1))[:, None] - target).ravel() * (
            cases / batch / total
        )
        inner = (activity > 0) * error[:, None]
        gradients = [
            error @ rows + _PENALTY / total * (linear - start),
            rows.T @ inner * output + _PENALTY / total * hidden,
            inner.sum(axis=0) * output,
            error @ activity + _PENALTY / total * output,
        ]
        rate = _RATE * min(1, 2 * (1 - step / steps) + 0.05)
        for k, gradient in enumerate(gradients):
            first[k] += 0.1 * (gradient - first[k])
            second[k] += 0.01 * (gradient**2 + 1e-16 - second[k])
            weights[k] -= (
                rate * first[k] / (1 - 0.9**step) / (np.sqrt(second[k] / (1 - 0.99**step)) + 1e-6)
            )
            weights[k][np.abs(weights[k]) < 1e-8] = 0  # denormal floats are slow
            if step > steps // 2:
                average[k] += weights[k] / (steps - steps // 2)
    linear, hidden, bias, output = average
    hidden = hidden / scale[:, None]
    return Ranker(linear / scale, hidden, bias - mean @ hidden, output)
