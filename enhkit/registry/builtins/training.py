"""Tasks, optimisers, schedules and callbacks."""

PARTS: dict[str, list[tuple[str, str, str]]] = {
    "task": [
        ("supervised", ".training.task:Task", "The model's own loss; the default"),
        ("adversarial", ".training.adversarial:Adversarial", "The model's own loss, and discriminators"),
        ("distil", ".training.distil:Distil", "A teacher's output as the references; the data needs none"),
    ],
    "discriminator": [
        ("multi_resolution", ".training.discriminators:MultiResolution", "Tells real spectrograms from estimated ones"),
        ("metric_gan", ".training.discriminators:MetricGan", "Learns a metric such as PESQ, for the model to raise"),
    ],
    "optimizer": [
        ("adam", ".training.optimizers:adam", "Adam"),
        ("adamw", ".training.optimizers:adamw", "Adam with decoupled weight decay; the default"),
        ("sgd", ".training.optimizers:sgd", "Stochastic gradient descent with momentum"),
        ("muon", ".training.optimizers:muon", "Orthogonalised momentum for matrices, and AdamW for the rest"),
    ],
    "schedule": [
        ("constant", ".training.schedules:Constant", "A steady learning rate"),
        ("cosine", ".training.schedules:Cosine", "Half a cosine over the budget; the default"),
        ("linear", ".training.schedules:Linear", "A straight fall over the budget"),
        ("noam", ".training.schedules:Noam", "A fall with the square root of the step"),
        ("plateau", ".training.schedules:Plateau", "A cut whenever validation stops improving"),
    ],
    "callback": [
        ("mlflow", ".training.loggers:Mlflow", "Log the config and the curves to MLflow"),
        ("wandb", ".training.loggers:Wandb", "Log the config and the curves to Weights & Biases"),
    ],
}
