"""Dynamic networks from sequences."""

from beliefnet.learn.dynamic.fitting import fit_dynamic as fit_dynamic
from beliefnet.learn.dynamic.learner import learn_dynamic as learn_dynamic
