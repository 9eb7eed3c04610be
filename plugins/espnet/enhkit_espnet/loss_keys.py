"""ESPnet's loss, as `criterions` or the older `loss_type`, in the keys of a `model` section."""

from collections.abc import Callable

from enhkit_espnet.settings import Section, Settings

#: Takes loss keys, and gives the reason why the model cannot be trained with them, or `None` if it can.
LossCheck = Callable[[Section], str | None]

_SHORTHANDS = ("mask_mse", "magnitude", "spectrum", "spectrum_log", "si_snr")
_ON_WAVEFORM = {"si_snr": "si_snr", "snr": "snr", "l1_td": "l1", "mse_td": "mse"}
_ON_FRAMES = {"mse": "mse", "mse_fd": "mse", "l1": "l1", "l1_fd": "l1"}
#: Like SI-SNR, these leave the estimate's gain free.
_LIKE_SI_SNR = ("ci_sdr", "sdr")
_ASSIGNMENTS = {"pit": "pit", "multilayer_pit": "pit", "fixed_order": "fixed", "mixit": "mixit"}


def _multi_resolution_l1(conf: Settings) -> Section:
    return {
        "name": "mr_l1_tfd",
        "windows": conf.take("window_sz", [512], list[int]),
        "hops": conf.take("hop_sz", None, list[int]),
        "waveform_weight": conf.take("time_domain_weight", 0.5),
        "normalize_variance": conf.take("normalize_variance", False),
        "reduction": conf.take("reduction", "sum"),
        "eps": conf.take("eps", 1e-8),
    }


def _waveform_term(name: str, where: str, conf: Settings) -> Section | None:
    if name == "mr_l1_tfd":
        return {"output": "waveform", "criterion": _multi_resolution_l1(conf)}
    if name in _LIKE_SI_SNR:
        conf.notes.append(f"{where}: si_snr stands in for {name}, which enhkit lacks")
        name = "si_snr"
    return {"output": "waveform", "criterion": _ON_WAVEFORM[name]} if name in _ON_WAVEFORM else None


def _term(item: Settings) -> Section | str:
    """One entry of `criterions` as a loss term, or why it has none."""
    name = item.take("name", "").lower()
    conf = item.section("conf")
    where = item.path.rstrip(".")
    conf.take("name")
    conf.accept(zero_mean=True)
    weight = item.section("wrapper_conf").take("weight", 1.0)
    is_noise_loss = conf.take("is_noise_loss", False)
    is_dereverb_loss = conf.take("is_dereverb_loss", False)
    if is_noise_loss:
        mask = "noise_mask"
    elif is_dereverb_loss:
        mask = "dereverb_mask"
    else:
        mask = "mask"
    if conf.take("only_for_test", False) or not weight:
        return "it is only reported, and validation always reports SI-SNR"
    if name in _ON_FRAMES and conf.take("compute_on_mask", False):
        term = {
            "output": mask,
            "criterion": _ON_FRAMES[name],
            "target": conf.take("mask_type", "ibm").lower(),
        }
    elif is_noise_loss or is_dereverb_loss:
        return "noise and dereverberation are trained through their masks alone"
    elif name in _ON_FRAMES:  # ESPnet encodes the decoded estimate again.
        term = {"output": "spectrum", "criterion": _ON_FRAMES[name], "stft_consistency": True}
    elif waveform_term := _waveform_term(name, where, conf):
        term = waveform_term
    else:
        return f"enhkit has no criterion like {name!r}"
    return term | {"weight": weight}


def _reachable(keys: Section, label: str, find_problem: LossCheck, notes: list[str]) -> str:
    """`label`, or `npsm` in place of `psm` for a mask that cannot be negative, a pair that only ESPnet allows."""
    if label == "psm" and find_problem(keys):
        notes.append("the label npsm stands in for psm, whose negative values this mask cannot reach")
        return "npsm"
    return label


def _from_criterions(items: list[Settings], find_problem: LossCheck) -> Section:
    """The keys `loss` and `assignment` for ESPnet's `criterions`; empty if none of them can be translated."""
    terms: list[Section] = []
    assignment = None
    for item in items:
        where = item.path.rstrip(".")
        wrapper = item.take("wrapper", "fixed_order").lower()
        term = _term(item)
        if isinstance(term, dict) and "target" in term:
            term["target"] = _reachable({"loss": [term]}, term["target"], find_problem, item.notes)
        if isinstance(term, dict):
            term = find_problem({"loss": [term]}) or term
        if isinstance(term, str):
            item.notes.append(f"{where} is left out: {term}")
            continue
        # One assignment serves all terms: the first that searches for one.
        chosen = _ASSIGNMENTS.get(wrapper, "pit")
        assignment = chosen if assignment in (None, "fixed") else assignment
        if wrapper not in ("pit", "fixed_order", "mixit"):
            item.notes.append(f"{where}: pit on the last layer's estimates stands in for the wrapper {wrapper!r}")
        item.section("wrapper_conf").accept(independent_perm=not terms)
        terms.append(term)
    return {"loss": terms, "assignment": assignment} if terms else {}


def _from_loss_type(conf: Settings, find_problem: LossCheck) -> Section:
    """The loss keys for ESPnet's older `loss_type`; empty if it cannot be translated."""
    name = conf.take("loss_type", "mask_mse").lower()
    where = f"{conf.path}loss_type"
    keys: Section = {"loss_type": name}
    if name == "mask_mse":
        keys["mask_type"] = conf.take("mask_type", "irm").lower()
        keys["mask_type"] = _reachable(keys, keys["mask_type"], find_problem, conf.notes)
    elif name not in _SHORTHANDS and (term := _waveform_term(name, where, Settings({}, notes=conf.notes))):
        keys = {"loss": [term]}
    conf.accept(stft_consistency=False)
    if name in ("magnitude", "spectrum", "spectrum_log") and conf.take("stft_consistency", False):
        keys["stft_consistency"] = True
    if reason := find_problem(keys):
        conf.notes.append(f"{where} is left out: {reason}")
        return {}
    return keys


def loss_keys(settings: Settings, find_problem: LossCheck) -> Section:
    """The keys of a `model` section that state the config's loss.

    `criterions` win over `loss_type`, as in ESPnet, whose saved configs still hold the older keys at their defaults.
    """
    conf = settings.section("model_conf")
    keys: Section = {}
    if items := settings.sections("criterions"):
        conf.accept(loss_type="mask_mse", stft_consistency=False)
        keys = _from_criterions(items, find_problem)
    elif conf.peek("loss_type") or conf.peek("mask_type"):
        keys = _from_loss_type(conf, find_problem)
    if keys:
        return keys
    settings.notes.append("the loss is si_snr with PIT, since the config gives no other that applies")
    return {"loss": [{"output": "waveform", "criterion": "si_snr"}]}
