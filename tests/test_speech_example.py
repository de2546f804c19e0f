import numpy as np

from examples import speech


def utterances(count, seed):
    """Two made-up words: one sound rises and the other falls."""
    rng = np.random.default_rng(seed)
    made = []
    for number in range(count):
        shape = np.linspace(-3, 3, rng.integers(12, 20))[:, None] * [1, (-1) ** number]
        made.append(speech.Utterance(shape + rng.normal(0, 0.3, shape.shape), str(number % 2), 0))
    return made


def test_words_are_recognised_alone_and_in_strings():
    models, test = speech.train(utterances(40, 0), speech.Settings(4, 2, 1)), utterances(20, 1)
    assert speech.errors_of(models, test)[0] == 0
    strings = speech.strings_of(test)
    assert speech.word_error(strings, speech.transcribe(speech.joined(models), strings)) == 0


def test_edit_distance():
    assert speech.edit_distance("kitten", "sitting") == 3
