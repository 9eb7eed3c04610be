import pytest

import enhkit
from enhkit.config import to_plain
from enhkit.data import Mixing

RNN = {"name": "rnn", "hidden": 4}


class Scaled(enhkit.EnhancementModel):
    def __init__(self, scale: float = 1.0, **kwargs):
        super().__init__(**kwargs)
        self.scale = scale


class Grandchild(Scaled):
    def __init__(self, *args, **options):
        options.setdefault("rate", 8000)
        Scaled.__init__(self, 3.0, *args, num_sources=2, **options)


class Tagged(Mixing):
    def __init__(self, tag: str = "a", **kwargs):
        super().__init__(**kwargs)


class Keeper(enhkit.Dataset):
    def __init__(self, **options):
        self.options = options

    __len__ = item = None


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    for kind, part in (("model", Scaled), ("model", Grandchild), ("dataset", Tagged), ("dataset", Keeper)):
        monkeypatch.setitem(enhkit.registry.get_registry().claims, (kind, part.__name__.lower()), [])
        enhkit.register(kind, part.__name__, part)


def test_a_subclass_gets_its_parents_keys_and_defaults(tmp_path):
    model = enhkit.build_model({"name": "scaled", "separator": RNN, "scale": 2, "loss": [{"weight": 2}]})
    assert to_plain(model.config)["encoder"]["hop"] == 256
    enhkit.save_model(model, tmp_path)
    assert enhkit.load_model(tmp_path).scale == 2.0


def test_what_a_subclass_sets_itself_stands():
    model = enhkit.build_model({"name": "grandchild", "separator": RNN})
    assert (model.rate, model.num_sources, model.scale) == (8000, 2, 3.0)
    assert enhkit.build_model({"name": "grandchild", "separator": RNN, "rate": 16000}).rate == 16000


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"name": "scaled"}, "model.separator: this key is required"),
        ({"name": "scaled", "separator": RNN, "rat": 1}, "model.rat: unknown key. Did you mean 'rate'"),
        ({"name": "scaled", "separator": RNN, "rate": "x"}, "model.rate: expected a whole number"),
        ({"name": "grandchild", "separator": RNN, "num_sources": 1}, "model.num_sources: unknown key"),
    ],
)
def test_inherited_keys_are_checked(config, message):
    with pytest.raises(enhkit.ConfigError, match=message):
        enhkit.build_model(config)


def test_a_subclass_of_mixing_is_given_the_rate(sample):
    folders = {kind: str(sample / kind / "dev") for kind in ("speech", "noise")}
    dataset = enhkit.Part({"name": "tagged", "count": 3, **folders}).build("dataset", rate=8000, training=True)
    assert len(dataset) == 3


def test_keywords_that_are_not_passed_on_stay_open():
    assert enhkit.Part({"name": "keeper", "any": 1}).build("dataset", rate=8000).options == {"any": 1}
