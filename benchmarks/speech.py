"""Recognising speakers and spoken digits

The models are those of `examples/speech.py`: left to right, with a mixture of Gaussians in each
state. Their size is chosen on held-out parts of the training set, never on the test set.
The digits get each frame's slopes as further features. hmmlearn gets the same features, as many
states, the same left-to-right start and ten rounds of EM; both of its kinds of covariance are
shown.

The strings are the 2,200 test digits in a random order, five at a time, joined end to end. The
decoder is told neither where the digits meet nor how many there are.

The data are UCI Japanese Vowels (Kudo, Toyama and Shimbo; their own hidden Markov model reached
96.2%) and UCI Spoken Arabic Digit (Bedda and Hammami).
"""

import gzip

import numpy as np
from hmmlearn.hmm import GaussianHMM

from benchmarks.harness import DATA
from examples import speech
from examples.speech import Settings, Utterance

VOWEL_CANDIDATES = [Settings(s, c, n) for s in (3, 4, 5) for c in (1, 2) for n in (0, 11)]


def read_vowels(part):
    with gzip.open(DATA / f"sequences/japanese_vowels/JapaneseVowels_{part}.ts.gz", "rt") as file:
        lines = file.read().split("@data")[1].split()
    return [
        Utterance(np.loadtxt(channels, delimiter=",").T, label, number % 5)
        for number, (*channels, label) in enumerate(line.split(":") for line in lines)
    ]


def peer_model(utterances, states, covariance):
    frames, lengths = np.vstack([u.frames for u in utterances]), [len(u.frames) for u in utterances]
    even = np.concatenate([np.arange(length) * states // length for length in lengths])
    moves = np.eye(states) + np.eye(states, k=1)
    model = GaussianHMM(states, covariance, n_iter=10, init_params="")
    model.startprob_, model.transmat_ = np.eye(states)[0], moves / moves.sum(1, keepdims=True)
    model.means_ = np.array([frames[even == state].mean(0) for state in range(states)])
    full = np.array([np.cov(frames[even == state].T) for state in range(states)])
    model.covars_ = full if covariance == "full" else np.einsum("sii->si", full)
    return model.fit(frames, lengths)


def peer_errors(training, test, states, covariance):
    models = {
        label: peer_model([u for u in training if u.label == label], states, covariance)
        for label in sorted({u.label for u in training})
    }
    return sum(max(models, key=lambda n: models[n].score(u.frames)) != u.label for u in test)


def compare(page, name, training, test, settings, models):
    errors = [speech.errors_of(models, test)[0]]
    errors += [peer_errors(training, test, settings.states, kind) for kind in ("diag", "full")]
    page.row([name, len(test), *settings, *(f"{1 - wrong / len(test):.2%}" for wrong in errors)])


def run(page, full):
    folder = DATA / "sequences/arabic_digits"
    digits = speech.featured(speech.read_digits(folder / "Train_Arabic_Digit.txt.gz"))
    test = speech.read_digits(folder / "Test_Arabic_Digit.txt.gz")
    settings = speech.choose(digits, speech.CANDIDATES, range(3) if full else [0])
    models = speech.train(digits, settings)
    strings = speech.featured(speech.strings_of(test))
    error = speech.word_error(strings, speech.transcribe(speech.joined(models), strings))
    page.table("Connected digits", ["Strings", "Word error"], [[len(strings), f"{error:.2%}"]])

    header = ["Data", "Test utterances", "States", "Components", "Regressors", "beliefnet"]
    page.table("Accuracy", [*header, "hmmlearn, diagonal", "hmmlearn, full"])
    compare(page, "arabic_digits", digits, speech.featured(test), settings, models)
    vowels = read_vowels("TRAIN")
    settings = speech.choose(vowels, VOWEL_CANDIDATES, range(5))
    models = speech.train(vowels, settings)
    compare(page, "japanese_vowels", vowels, read_vowels("TEST"), settings, models)
