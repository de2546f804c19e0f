"""Is anyone in the room? Tracking occupancy from light, CO2, temperature and humidity.

    python occupancy.py FOLDER

FOLDER holds the UCI Occupancy Detection files (Candanedo and Feldheim), one row a minute:
datatraining.txt.gz, datatest.txt.gz and datatest2.txt.gz. The sensors, and how each is modelled,
are chosen on the training file alone.
"""

import sys
from itertools import combinations, product
from pathlib import Path

import numpy as np
import polars as pl

import beliefnet as bn

SENSORS = ["Temperature", "Humidity", "Light", "CO2"]
COLUMNS = ["row", "date", *SENSORS, "HumidityRatio", "Occupancy"]  # the header omits the first
BINS = [None, 4, 8]  # None keeps the readings continuous


def read(path):
    table = pl.read_csv(
        path, has_header=False, skip_rows=1, new_columns=COLUMNS, infer_schema_length=None
    )
    return table.select(*SENSORS, "Occupancy")


def learn(table, sensors, bins):
    """Occupancy causes the readings, which may also follow each other and their last values."""
    readings = [*sensors, *(f"{name}[t-1]" for name in sensors)]
    rules = bn.Rules(
        require=[("Occupancy[t-1]", "Occupancy"), *(("Occupancy", name) for name in sensors)],
        forbid=[(name, "Occupancy") for name in readings],
    )
    reading = {"bins": dict.fromkeys(sensors, bins)} if bins else {"continuous": sensors}
    return bn.learn_dynamic(table.select(*sensors, "Occupancy"), rules=rules, **reading)


def accuracy(beliefs, table):
    return float(np.mean(beliefs.argmax(1) == table["Occupancy"].to_numpy()))


def tracked(model, table):
    return accuracy(model.filter(table.drop("Occupancy"), "Occupancy"), table)


def choose(table):
    """Each half of the training minutes is tracked by a model of the other half."""
    halves = table[: len(table) // 2], table[len(table) // 2 :]

    def merit(choice):
        return sum(map(tracked, (learn(half, *choice) for half in halves[::-1]), halves))

    subsets = [subset for size in range(1, 5) for subset in combinations(SENSORS, size)]
    return max(product(subsets, BINS), key=merit)


def main(folder):
    training = read(Path(folder, "datatraining.txt.gz"))
    sensors, bins = choose(training)
    model = learn(training, sensors, bins)
    print(f"Chosen: {', '.join(sensors)}, {f'in {bins} bins' if bins else 'as Gaussians'}")
    print(f"Arcs: {', '.join(f'{parent} -> {child}' for parent, child in model.arcs)}")
    for name in ("datatest", "datatest2"):
        table = read(Path(folder, f"{name}.txt.gz"))
        afterwards = accuracy(model.smooth(table.drop("Occupancy"), "Occupancy"), table)
        print(f"{name}: {tracked(model, table):.1%} right live, {afterwards:.1%} in hindsight")

    live = model.online("Occupancy")
    hour = table.select(sensors)[:60]
    for readings in hour.iter_rows(named=True):
        belief = live.update(readings)
    later = model.forecast(hour, "Occupancy", 30)[-1]
    print(f"After an hour of datatest2: occupied {belief[1]:.1%} now, {later[1]:.1%} in 30 minutes")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
