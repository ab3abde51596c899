"""Timing calls side by side, so that a slow moment of the machine hits every contender alike."""

import statistics
import time


def microseconds_per_call(contenders, inputs_by_round, check):
    """The median over the rounds, by name. Each contender maps a list of inputs to results."""
    rounds = {name: [] for name in contenders}
    for inputs in inputs_by_round:
        for name, call_all in contenders.items():
            start = time.perf_counter()
            results = call_all(inputs)
            rounds[name].append((time.perf_counter() - start) / len(inputs) * 1e6)
            check(name, inputs, results)
    return {name: statistics.median(times) for name, times in rounds.items()}
