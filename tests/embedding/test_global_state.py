"""Importing and running enhkit changes nothing for the program around it. This needs a fresh interpreter."""

import json
import subprocess
import sys

PROGRAM = """
import copy, importlib, json, logging, os, pkgutil, random, signal, sys, warnings

def plain_state():
    return {
        "environment": dict(os.environ),
        "path": list(sys.path),
        "warnings": list(warnings.filters),
        "logging": (logging.root.level, list(logging.root.handlers), logging.getLoggerClass()),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "hooks": (sys.excepthook, sys.stdout, sys.stderr, sys.getrecursionlimit(), os.getcwd()),
        "random": random.getstate(),
    }

def whole_state():
    return plain_state() | {
        "torch random": torch.get_rng_state().tolist(),
        "numpy random": repr(numpy.random.get_state()[1:3]),
        "numpy errors": numpy.geterr(),
        "threads": torch.get_num_threads(),
        "torch": (torch.get_default_dtype(), torch.is_grad_enabled(), torch.get_float32_matmul_precision()),
        "backends": (torch.backends.cudnn.benchmark, torch.are_deterministic_algorithms_enabled()),
        "yaml": [copy.deepcopy(c.yaml_implicit_resolvers) for c in (yaml.SafeLoader, yaml.SafeDumper)],
        "yaml constructors": dict(yaml.SafeLoader.yaml_constructors),
    }

def changes(state, action):
    before = state()
    action()
    return [name for name, value in state().items() if value != before[name]]

def import_all():
    for package in ("enhkit", "enhkit_deepxi", "enhkit_espnet", "enhkit_ppg", "enhkit_tts"):
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, package + "."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)

def forget_enhkit():
    for name in [name for name in sys.modules if name.startswith("enhkit")]:
        del sys.modules[name]

def run():
    import enhkit
    audio = numpy.sin(numpy.arange(8000, dtype="float32"))
    model = enhkit.load("denoise")
    model.enhance(audio, 22050)
    model.stream(16000).push(audio)
    enhkit.load(model.module).enhance(audio, 16000)

report = {"import enhkit": changes(plain_state, lambda: importlib.import_module("enhkit"))}
report["loaded"] = sorted({"torch", "enhkit_espnet"} & sys.modules.keys())

# What other libraries do on import is theirs. Give them their first import, then keep only their modules.
import numpy, torch, yaml
before = whole_state()
import_all()
run()
report["any code"] = [name for name in ("torch random", "threads", "torch") if whole_state()[name] != before[name]]
forget_enhkit()
# A change that the first import made would hide the same change by the second.
os.environ.clear()
os.environ.update(before["environment"])
warnings.resetwarnings()
logging.root.handlers.clear()
logging.root.setLevel(before["logging"][0])
signal.signal(signal.SIGINT, before["signals"][0])
signal.signal(signal.SIGTERM, before["signals"][1])
report["yaml"] = [name for name in ("yaml", "yaml constructors") if whole_state()[name] != before[name]]
report["all modules"] = changes(whole_state, import_all)
report["running"] = changes(whole_state, run)
report["control"] = changes(whole_state, lambda: torch.rand(1))
print(json.dumps(report))
"""


def test_no_global_state_changes():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert {step: changed for step, changed in report.items() if changed} == {"control": ["torch random"]}
