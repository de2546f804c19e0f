"""A speech recogniser: one model for each word, then one network that decodes strings of words.

    python speech.py FOLDER

FOLDER holds the UCI Spoken Arabic Digit files (Bedda and Hammami), Train_Arabic_Digit.txt.gz and
Test_Arabic_Digit.txt.gz. The size of the models is chosen on speakers held out of the training set.
"""

import gzip
import re
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import beliefnet as bn

ENDS = ["no", "yes"]


class Utterance(NamedTuple):
    frames: np.ndarray  # frames x features
    label: str
    fold: int  # utterances of one fold are held out together


class Settings(NamedTuple):
    states: int  # a word passes through them from left to right
    components: int  # Gaussians in each state's mixture
    neighbours: int  # each feature regresses on so many of those before it


CANDIDATES = [Settings(8, 1, 0), Settings(12, 4, 0), Settings(12, 2, 12)]


def read_digits(path):
    """The file holds the digits in order, and ten utterances of each speaker in a row."""
    with gzip.open(path, "rt") as file:
        blocks = re.split(r"\n\s*\n", file.read().strip())
    each = len(blocks) // 10
    return [
        Utterance(np.loadtxt(block.splitlines()), str(number // each), number % each // 10 % 3)
        for number, block in enumerate(blocks)
    ]


def with_slopes(frames):
    """Each frame, and how fast it changes over the five frames around it."""
    padded = np.pad(frames, [(2, 2), (0, 0)], "edge")
    slopes = (2 * (padded[4:] - padded[:-4]) + padded[3:-1] - padded[1:-3]) / 10
    return np.hstack([frames, slopes])


def featured(utterances):
    return [one._replace(frames=with_slopes(one.frames)) for one in utterances]


def table_of(utterances):
    """One row a frame."""
    lengths = [len(one.frames) for one in utterances]
    lines = np.vstack([one.frames for one in utterances]).T
    table = {f"x{index}": line for index, line in enumerate(lines)}
    return table | {"utterance": np.repeat(np.arange(len(lengths)), lengths)}


def blank_word(settings, features):
    """A left-to-right model that ends only in its last state, with nothing known of the sounds."""
    states, components = range(settings.states), range(settings.components)
    moves = np.eye(settings.states) + np.eye(settings.states, k=1)
    ends = [[1, 0]] * (settings.states - 1) + [[0.5, 0.5]]
    sounds = [
        bn.Gaussian(
            f"x{index}",
            None,
            None,
            {f"x{other}": None for other in range(max(index - settings.neighbours, 0), index)},
            ["state", "component"],
        )
        for index in range(features)
    ]
    return bn.DynamicNetwork(
        first=[
            bn.Table("state", states, np.eye(settings.states)[0]),
            bn.Table("ends", ENDS, ends, "state"),
            bn.Table("component", components, None, "state"),
            *sounds,
        ],
        following=[bn.Table("state", states, moves / moves.sum(1, keepdims=True), "state[t-1]")],
    )


def train_word(utterances, settings):
    """First with each utterance cut evenly into states, then with the states hidden."""
    usable = [one for one in utterances if len(one.frames) >= settings.states]
    lengths = [len(one.frames) for one in usable]
    table = table_of(usable)
    table["ends"] = np.concatenate([["no"] * (length - 1) + ["yes"] for length in lengths])
    even = np.concatenate([np.arange(length) * settings.states // length for length in lengths])
    model = blank_word(settings, usable[0].frames.shape[1])
    model = bn.fit(
        model, table | {"state": even}, 1, sequence="utterance", restarts=1, iterations=1
    )
    return bn.fit(model, table, 1, sequence="utterance", iterations=10)


def train(utterances, settings):
    """A model for each label."""
    labels = sorted({one.label for one in utterances})
    return {
        label: train_word([one for one in utterances if one.label == label], settings)
        for label in labels
    }


def errors_of(models, utterances):
    """How many utterances the most likely model gets wrong, and the right models' fit."""
    table, labels = table_of(utterances), list(models)
    scores = np.array([[*model.log_likelihoods(table).values()] for model in models.values()])
    right = np.array([labels.index(one.label) for one in utterances])
    return int((scores.argmax(0) != right).sum()), scores[right, np.arange(len(right))].sum()


def choose(utterances, candidates, folds):
    """The settings with the fewest errors on held-out folds; of those, the likeliest."""
    merits = {}
    for settings in candidates:
        errors = fit = 0
        for fold in folds:
            models = train([one for one in utterances if one.fold != fold], settings)
            wrong, score = errors_of(models, [one for one in utterances if one.fold == fold])
            errors, fit = errors + wrong, fit + score
        merits[settings] = (errors, -fit)
        print(f"{settings}: {errors} held-out errors", file=sys.stderr)
    return min(merits, key=merits.get)


def joined(models):
    """One network for strings: when a word ends, any word may follow, from its first state."""
    words, some = list(models), next(iter(models.values()))
    count, size = len(words), len(some.states("state"))

    def by_word(numbers):
        return np.stack([numbers(model) for model in models.values()])

    any_word, opening = np.full(count, 1 / count), np.eye(size)[0]
    next_word = [np.eye(count), np.tile(any_word, (count, 1))]
    moves = by_word(lambda model: model.table("state"))
    next_state = [moves, np.broadcast_to(opening, moves.shape)]
    shared = []
    for name in some.variables:
        parents = ["word", *some.node(name).parents]
        if not some.states(name):
            mean = by_word(lambda model, name=name: model.node(name).mean)
            sd = by_word(lambda model, name=name: model.node(name).sd)
            weights = {
                other: np.stack([model.node(name).weights[other] for model in models.values()])
                for other in some.node(name).weights
            }
            shared.append(bn.Gaussian(name, mean, sd, weights, parents))
        elif name != "state":
            table = by_word(lambda model, name=name: model.table(name))
            shared.append(bn.Table(name, some.states(name), table, parents))
    return bn.DynamicNetwork(
        first=[bn.Table("word", words, any_word), bn.Table("state", range(size), opening), *shared],
        following=[
            bn.Table("word", words, next_word, ["ends[t-1]", "word[t-1]"]),
            bn.Table("state", range(size), next_state, ["ends[t-1]", "word", "state[t-1]"]),
        ],
    )


def strings_of(utterances, length=5):
    """Utterances in a random order, joined end to end. The label lists the words."""
    order = np.random.default_rng(0).permutation(len(utterances))
    groups = [[utterances[i] for i in group] for group in order.reshape(-1, length)]
    return [
        Utterance(np.vstack([one.frames for one in group]), " ".join(one.label for one in group), 0)
        for group in groups
    ]


def transcribe(network, strings):
    """The words of each string. Only its last frame is known to end a word."""
    table = table_of(strings)
    table["ends"] = [end for one in strings for end in [None] * (len(one.frames) - 1) + ["yes"]]
    path = network.explain(table, sequence="utterance").values
    is_end = path["ends"] == "yes"
    return [path["word"][is_end & (table["utterance"] == n)].tolist() for n in range(len(strings))]


def word_error(strings, heard):
    """Substitutions, deletions and insertions, as a share of the words spoken."""
    spoken = [one.label.split() for one in strings]
    return sum(map(edit_distance, spoken, heard)) / sum(map(len, spoken))


def edit_distance(spoken, heard):
    costs = list(range(len(heard) + 1))
    for word in spoken:
        before, costs = costs, [costs[0] + 1]
        for index, other in enumerate(heard):
            costs.append(min(before[index] + (word != other), before[index + 1] + 1, costs[-1] + 1))
    return costs[-1]


def main(folder):
    training = featured(read_digits(Path(folder, "Train_Arabic_Digit.txt.gz")))
    test = read_digits(Path(folder, "Test_Arabic_Digit.txt.gz"))
    settings = choose(training, CANDIDATES, folds=[0])
    models = train(training, settings)
    print(f"Chosen: {settings}")
    print(f"Accuracy on single digits: {1 - errors_of(models, featured(test))[0] / len(test):.1%}")
    strings = featured(strings_of(test))
    heard = transcribe(joined(models), strings)
    print(f"Spoken: {strings[0].label}. Heard: {' '.join(heard[0])}.")
    print(f"Word error on strings of five: {word_error(strings, heard):.1%}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
