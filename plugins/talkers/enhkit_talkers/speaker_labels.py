"""The task that teaches `voice-net` to tell speakers apart."""

import torch
import torch.nn.functional as F
from torch import nn

import enhkit
from enhkit.training import Phase, Task
from enhkit_talkers.voice_net import VoiceNet

#: A talker who leads fewer frames of speech than this counts for less.
FULL_FRAMES = 20


class SpeakerLabels(Task):
    """Additive-margin softmax (Wang et al., 2018) over the training voices, beside the model's own loss.

    Each talker of an item is judged by the sum of the vectors of the frames that they lead.

    Args:
        model: A `voice-net`.
        voices: At least the number of labels in the data.
        margin: By how much the right voice's cosine must win.
        margin_steps: The margin grows from 0 over this many steps.
        scale: From cosines to logits.
        counting_weight: The factor of the model's own loss.
        teacher_weight: The factor of the cosine distance from a teacher's vector, which the data must then have.
    """

    model: VoiceNet

    def __init__(
        self,
        model: enhkit.Model,
        voices: int,
        margin: float = 0.15,
        margin_steps: int = 1500,
        scale: float = 24.0,
        counting_weight: float = 4.0,
        teacher_weight: float = 0.0,
    ) -> None:
        if not isinstance(model, VoiceNet):
            raise ValueError("this task trains the model voice-net")
        super().__init__(model)
        self.margin = margin
        self.margin_steps = margin_steps
        self.scale = scale
        self.counting_weight = counting_weight
        self.teacher_weight = teacher_weight
        self.centres = nn.Embedding(voices, model.size)
        nn.init.normal_(self.centres.weight, std=0.02)

    @property
    def fields(self) -> dict[str, str]:
        taught = {"taught": "give the dataset `speakers` a `teacher`"} if self.teacher_weight else {}
        return self.model.fields | dict.fromkeys(("voices", "leads"), "use the dataset `speakers`") | taught

    def phases(self) -> dict[str, Phase]:
        return {"model": Phase(nn.ModuleList([self.model, self.centres]), self.loss)}

    def loss(self, batch: enhkit.Batch) -> enhkit.Step:
        voices = batch["voices"].flatten()
        if voices.max() >= len(self.centres.weight):
            raise enhkit.ConfigError(f"task.voices is too low: the data has the label {int(voices.max())}")
        prediction = self.model.predict(batch)
        counting = self.model.counting_loss(prediction, batch)

        weights = ((batch["leads"] * batch["activity"]).sum(-1).flatten() / FULL_FRAMES).clamp(max=1)
        present = weights > 0
        weights = weights[present] / weights.sum()
        voices = voices[present]
        embeddings = (batch["leads"] @ prediction["vectors"]).flatten(0, 1)[present]
        cosines = F.normalize(embeddings) @ F.normalize(self.centres.weight).T
        margin = self.margin * min(self.step / max(self.margin_steps, 1), 1)
        logits = cosines.scatter_add(1, voices[:, None], cosines.new_full((len(voices), 1), -margin)) * self.scale
        naming = F.cross_entropy(logits, voices, reduction="none") @ weights

        accuracy = (cosines.argmax(1) == voices).to(torch.float32) @ weights
        stats = counting.stats | {"voice_loss": naming, "accuracy": accuracy}
        loss = naming + self.counting_weight * counting.loss
        if self.teacher_weight:
            taught = batch["taught"].flatten(0, 1)[present]
            if taught.shape[1] != self.model.size:
                raise enhkit.ConfigError(f"model.size must be {taught.shape[1]}, the size of the teacher's vectors")
            stats["teacher_loss"] = (1 - F.cosine_similarity(embeddings, taught)) @ weights
            loss = loss + self.teacher_weight * stats["teacher_loss"]
        return enhkit.Step(loss, len(batch), {name: value.detach() for name, value in stats.items()})

    def evaluate(self, batch: enhkit.Batch) -> enhkit.Step:
        return self.loss(batch)
