"""python -m tests.fuzz TARGET [libFuzzer's options]. An input that fails is saved in .fuzz/."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["howdah"], enable_loader_override=False):
    from tests.fuzz.targets import TARGETS

program, name, *options = sys.argv
target, seeds = TARGETS[name]
corpus = Path(".fuzz", name)  # It grows from run to run.
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed{number}").write_bytes(seed)
limits = ["-timeout=10", "-rss_limit_mb=1024", "-verbosity=0", "-print_final_stats=1"]
atheris.Setup([program, *limits, f"-artifact_prefix={corpus}-", *options, str(corpus)], target)
atheris.Fuzz()
