"""The main job: an expert's network + rules + cases -> a better network -> answers."""

from pathlib import Path

import beliefnet as bn

here = Path(__file__).parent
expert = bn.load(here / "expert.txt")
net = bn.learn(here / "cases.csv", prior=expert, ess=20, rules=here / "rules.txt")
print("What the cases corrected:", bn.compare(expert, net), sep="\n", end="\n\n")

patient = {"Age": "older", "Fever": "yes", "Breathless": "yes"}
print(f"Given {patient}:", net.query(["Disease"], given=patient), sep="\n", end="\n\n")
print("The most probable explanation:", net.explain(given=patient), end="\n\n")
print(bn.decide(net, here / "utilities.csv", given=patient))
