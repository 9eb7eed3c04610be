"""Augmentations: the base of a plugin's own, and the `augment` section that names them."""

import inspect
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from enhkit.config import Part
from enhkit.data.limits import Range, check_range, check_share
from enhkit.errors import ConfigError
from enhkit.registry import get_registry

if TYPE_CHECKING:
    from enhkit.data.mixing import Mixing
    from enhkit.data.talkers import Ingredients

MADE_UP_NOISES = ("babble", "hiss", "hum", "clicks", "wind")


class Augmentation:
    """A random change to a share of the `mixing` dataset's items. Override one or more of its four methods.

    A subclass's constructor arguments are the config's keys; a plain value in the config goes to the first of them.

    Args:
        share: The probability, from 0 to 1, that it changes an item.

    Examples:
        >>> class Invert(Augmentation):
        ...     def mixture(self, samples, rate, rng):
        ...         return -samples
        >>> Invert(share=0.5).mixture(np.ones(2, np.float32), 16000, np.random.default_rng(0)).tolist()
        [-1.0, -1.0]
    """

    #: The share of the items that it changes.
    share: float = 1.0
    #: Augmentations of one signal act in rising `order`, and then by name.
    order: int = 0
    #: The inputs of a model that `ingredients` adds to every item, each under its name as `(samples,)`.
    #: An augmentation that is registered under an input's name is turned on for every model with that input.
    supplies: tuple[str, ...] = ()
    #: Whether the first talker alone is wanted. Half of their audio is then held back from the mixture.
    extracts: bool = False

    def __init__(self, share: float = 1.0) -> None:
        self.share = share

    def speech(self, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        """Change one talker's speech, before the room. The reference gets the change too.

        Args:
            samples: The speech, float32 `(samples,)`.
            rate: Its sample rate in Hz.
            rng: The only source of randomness to use, so that a run can be repeated.

        Returns:
            A signal of the same shape.
        """
        return samples

    def noise(self, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        """Change one layer of noise, before the room and before it is scaled to the SNR.

        Args:
            samples: The noise, float32 `(samples,)`.
            rate: Its sample rate in Hz.
            rng: The only source of randomness to use.

        Returns:
            A signal of the same shape.
        """
        return samples

    def ingredients(self, item: "Ingredients", mixing: "Mixing", rng: np.random.Generator) -> None:
        """Change anything that has been drawn for an item, before it is mixed.

        Args:
            item: The signals, levels and room responses, to change in place.
            mixing: The dataset, for its rate and for drawing more speech, noise or rooms.
            rng: The only source of randomness to use.
        """

    def mixture(self, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        """Change the finished mixture, at its final level. The references do not get the change.

        Args:
            samples: The mixture, float32 `(samples,)`.
            rate: Its sample rate in Hz.
            rng: The only source of randomness to use.

        Returns:
            A signal of the same shape.
        """
        return samples


class Setting(Augmentation):
    """An augmentation that is a choice in the drawing itself, such as which clips to read: `Mixing` reads its value."""

    value: float | Range


class Share(Setting):
    """How often something is drawn."""

    def __init__(self, share: float) -> None:
        self.value = check_share("this", share)


class Speeds(Setting):
    """The slowest and the fastest playing speed."""

    def __init__(self, speeds: Range) -> None:
        self.value = check_range("this", speeds, 0.25, 4)


class Depth(Setting):
    """The size of an equaliser's peaks and dips."""

    def __init__(self, depth_db: float) -> None:
        self.value = depth_db


def _build(name: str, value: Any) -> tuple[Augmentation, dict[str, Any]]:
    """The registered augmentation and all its keys, from a section of keys or the value of the first."""
    path = f"augment.{name}"
    try:
        factory = get_registry().load("augmentation", name)
    except ConfigError as error:
        raise ValueError(f"{path}: {error}") from error
    if not isinstance(value, Mapping):
        keys = list(inspect.signature(factory).parameters)
        if not keys:
            raise ValueError(f"{path}: it takes no value; write {name}: {{}}")
        value = {keys[0]: value}
    part = Part({**value, "name": name}, path)
    try:
        augmentation = part.build("augmentation")
    except ConfigError as error:  # As a ValueError, it gets the dataset's own path in front.
        raise ValueError(str(error)) from error
    if not isinstance(augmentation, Augmentation):
        raise ValueError(f"{path}: {type(augmentation).__name__} must subclass enhkit.data.Augmentation")
    return augmentation, part.options


class Augment(dict[str, Any]):
    """The `augment` section: each augmentation's value by its registered name. All are off unless named.

    It lists every installed one, with defaults filled in and `None` for off, so a resumed run notices any change.
    The value of each `Setting` is an attribute, and `parts` holds the other augmentations in the order they act.

    Args:
        **values: By name, an augmentation's section of keys, or the value of its first key.

    Examples:
        >>> augment = Augment(hiss=0.2, clipping={"share": 0.1, "depth_db": [3, 6]})
        >>> augment.hiss, list(augment.parts)
        (0.2, ['clipping'])
    """

    speed: Range = (1.0, 1.0)
    speech_eq_db: float = 0.0
    noise_speed: Range = (1.0, 1.0)
    noise_eq_db: float = 0.0
    second_noise: float = 0.0
    babble: float = 0.0
    hiss: float = 0.0
    hum: float = 0.0
    clicks: float = 0.0
    rumble: float = 0.0
    narrow_band: float = 0.0
    pauses: float = 0.0
    turns: float = 0.0
    dropouts: float = 0.0
    high_snr: float = 0.0
    no_noise: float = 0.0
    no_speech: float = 0.0
    fewer_talkers: float = 0.0
    wind: float = 0.0
    resampled: float = 0.0
    splices: float = 0.0
    room_tone: float = 0.0

    def __init__(self, /, **values: Any) -> None:
        super().__init__({name: getattr(Augment, name) for name in Augment.__annotations__})
        self.update({name: None for name in get_registry().names("augmentation") if name not in self})
        parts = {}
        for name in sorted(name for name in values if values[name] is not None):
            part, options = _build(name, values[name])
            key = name.lower()
            if isinstance(part, Setting):
                self[key] = part.value
                setattr(self, key, part.value)
            else:
                self[key] = options
                if part.supplies and part.share != 1:
                    raise ValueError(f"augment.{name}: it supplies an input to every item, so its share must be 1")
                if check_share(f"augment.{name}", part.share):
                    parts[key] = part
        self.parts: dict[str, Augmentation] = dict(sorted(parts.items(), key=lambda entry: entry[1].order))
        if sum(self.made_up.values()) > 1:
            raise ValueError("babble, hiss, hum, clicks and wind are shares of the noise, and add up to more than 1")

    @classmethod
    def from_section(cls, section: Mapping[str, Any], path: str = "") -> "Augment":
        """Build it from a config.

        Args:
            section: The `augment` section.
            path: Where that stands in the config. It is not used.

        Returns:
            The augmentations.
        """
        return cls(**{str(name): value for name, value in section.items()})

    def supplying(self, inputs: Collection[str]) -> "Augment":
        """Turn on the augmentations that supply a model's further inputs.

        Args:
            inputs: The names of the inputs. For each that is not yet supplied, the augmentation of that name is added.

        Returns:
            These augmentations with the added ones.

        Raises:
            ValueError: No augmentation supplies one of the inputs.
        """
        added: dict[str, Any] = {name: {} for name in inputs if name not in self.supplies and name.lower() in self}
        augment = Augment.from_section(self | added) if added else self
        for name in inputs:
            if name not in augment.supplies:
                raise ValueError(
                    f"no augmentation supplies the model's input {name}. Name it enrolment for a sample of the wanted "
                    "voice, or far_end for a loudspeaker's signal; docs/mixing.md shows how to supply another"
                )
        return augment

    @property
    def supplies(self) -> list[str]:
        """The names of the further inputs that these augmentations add to each item."""
        return [name for part in self.parts.values() for name in part.supplies]

    @property
    def extracts(self) -> bool:
        """Whether only the first talker is wanted, as in target speaker extraction."""
        return any(part.extracts for part in self.parts.values())

    @property
    def made_up(self) -> dict[str, float]:
        """The share of each kind of synthetic noise, which needs no recording."""
        return {kind: getattr(self, kind) for kind in MADE_UP_NOISES}

    @property
    def changes_mixture(self) -> bool:
        """Whether any augmentation acts on the finished mixture."""
        return any(type(part).mixture is not Augmentation.mixture for part in self.parts.values())

    def choose(self, rng: np.random.Generator) -> "Chosen":
        """Draw the augmentations that act on one item.

        Args:
            rng: The item's generator. Each augmentation gets one of its own from it, so the item's other draws stay.

        Returns:
            The chosen ones, ready to be applied.
        """
        generators = rng.spawn(len(self.parts)) if self.parts else []
        chosen = []
        for (name, part), generator in zip(self.parts.items(), generators, strict=True):
            if generator.random() < part.share:
                chosen.append((name, part, generator))
        return Chosen(chosen)


class Chosen:
    """The augmentations of one item, each with its name and its generator."""

    def __init__(self, parts: list[tuple[str, Augmentation, np.random.Generator]]) -> None:
        self.parts = parts

    def change(self, signal: str, samples: np.ndarray, rate: int) -> np.ndarray:
        """`samples` after each part's method `signal`: "speech", "noise" or "mixture"."""
        for name, part, rng in self.parts:
            changed = np.asarray(getattr(part, signal)(samples, rate, rng), np.float32)
            if changed.shape != samples.shape:
                raise ConfigError(f"augment.{name}: its {signal}() got {samples.shape} and returned {changed.shape}")
            samples = changed
        return samples

    def change_ingredients(self, item: "Ingredients", mixing: "Mixing") -> None:
        if not self.parts:
            return
        for signal in ("speech", "noise"):
            if signal in item:
                rows = [self.change(signal, row, mixing.rate) if row.any() else row for row in item[signal]]
                item[signal] = np.stack(rows)
        for name, part, rng in self.parts:
            part.ingredients(item, mixing, rng)
            for missing in set(part.supplies) - item.keys():
                raise ConfigError(f"augment.{name}: its ingredients() added no {missing} to the item")
