"""RecTools' SASRec as a peer for what comes next. It needs an environment of its own."""

import logging
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Callback, Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from rectools.models.nn.transformers.lightning import TransformerLightningModule

from benchmarks.next_peers import Peer, sessions

PATIENCE = 3
_MOST_EPOCHS = 200

torch.set_flush_denormal(True)
logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module="pytorch_lightning|rectools|pydantic")


class _Training(TransformerLightningModule):
    """RecTools' softmax loss, without the logits of padding, which it computes and then ignores."""

    def training_step(self, batch, batch_idx):
        items, is_real = self.torch_model.item_model.get_all_embeddings(), batch["y"] > 0
        states = self.torch_model.encode_sessions(batch, items)[is_real]
        logits = self.torch_model.similarity_module(states, items) / self.logits_t
        return torch.nn.functional.cross_entropy(logits, batch["y"][is_real])


@dataclass
class SASRec(Peer):
    """With a ``judge``, it trains until that stops improving. Otherwise, for its ``epochs``.

    ``judge(scores, epoch)`` gives the figure of a scoring function on validation cases.
    """

    judge: object = None
    start = {  # noqa: RUF012
        "n_factors": 64, "n_blocks": 1, "n_heads": 1, "session_max_len": 6, "dropout_rate": 0.3,
        "lr": 0.005, "batch_size": 128, "distance": "cosine", "temperature": 0.08,
    }  # fmt: skip

    @classmethod
    def suggest(cls, trial, units):
        settings = {
            "unit": trial.suggest_categorical("unit", units),
            "n_factors": trial.suggest_categorical("n_factors", [32, 64, 128]),
            "n_blocks": trial.suggest_int("n_blocks", 1, 2),
            "n_heads": trial.suggest_categorical("n_heads", [1, 2]),
            "session_max_len": trial.suggest_int("session_max_len", 3, 16, log=True),
            "dropout_rate": trial.suggest_float("dropout_rate", 0.05, 0.6),
            "lr": trial.suggest_float("lr", 0.001, 0.02, log=True),
            "batch_size": trial.suggest_categorical("batch_size", [128, 256]),
            "distance": trial.suggest_categorical("distance", ["dot", "cosine"]),
        }
        if settings["distance"] == "cosine":
            settings["temperature"] = trial.suggest_float("temperature", 0.03, 0.3, log=True)
        return cls(settings)

    def fit_next(self, events):
        settings = dict(self.settings)
        unit, epochs = settings.pop("unit"), settings.pop("epochs", _MOST_EPOCHS)
        seed_everything(0, verbose=False)
        watch = _Watch(self.judge, lambda: _scores(model, len(events.items)))
        model = SASRecModel(
            similarity_module_kwargs={"distance": settings.pop("distance")},
            lightning_module_kwargs={"logits_t": settings.pop("temperature", 1)},
            lightning_module_type=_Training,
            get_trainer_func=lambda: Trainer(
                max_epochs=epochs, accelerator="cpu", callbacks=[watch] if self.judge else [],
                logger=False, enable_progress_bar=False, enable_model_summary=False,
                enable_checkpointing=False,
            ),
            **settings,
        )  # fmt: skip
        model.fit(_dataset(events, unit, settings["session_max_len"]))
        if self.judge:
            model.torch_model.load_state_dict(watch.weights)
            self.settings["epochs"] = watch.best_epoch
        return _scores(model, len(events.items))


class _Watch(Callback):
    """Keeps the best epoch's weights, and stops training `PATIENCE` epochs after it."""

    def __init__(self, judge, scores):
        self.judge, self.scores = judge, scores
        self.best, self.best_epoch, self.weights = -1, 0, None

    def __deepcopy__(self, memo):  # RecTools trains with a copy of the trainer
        return self

    def on_train_epoch_end(self, trainer, module):
        epoch = trainer.current_epoch + 1
        if (figure := self.judge(self.scores(), epoch)) > self.best:
            self.best, self.best_epoch = figure, epoch
            self.weights = {k: v.clone() for k, v in module.torch_model.state_dict().items()}
        trainer.should_stop = epoch - self.best_epoch >= PATIENCE
        module.train()


def _dataset(events, unit, length):
    """RecTools learns from a session's end only, so long ones are cut into pieces that join up."""
    pieces, rows = [], sessions(events, unit)
    for session in range(rows.size):
        own = events.item[rows.row(session)]
        pieces += [own[max(0, end - length - 1) : end] for end in range(len(own), 1, -length)]
    item = np.concatenate(pieces)
    columns = {
        "user_id": np.arange(len(pieces)).repeat([len(piece) for piece in pieces]),
        "item_id": item,
        "weight": 1.0,
        "datetime": pd.to_datetime(np.arange(len(item)), unit="s"),
    }
    return Dataset.construct(pd.DataFrame(columns))


def _scores(model, items):
    network, length = model.torch_model.eval(), model.session_max_len
    known = model.data_preparator.item_id_map.external_ids[1:].astype(int)  # after the padding
    token = np.zeros(items, int)
    token[known] = np.arange(1, len(known) + 1)

    @torch.no_grad()
    def scores(histories):
        tokens = np.zeros((len(histories), length), int)
        for row, history in zip(tokens, histories, strict=True):
            own = token[history.item]
            own = own[own > 0][-length:]
            row[length - len(own) :] = own
        vectors = network.item_model.get_all_embeddings()
        states = network.encode_sessions({"x": torch.from_numpy(tokens)}, vectors)[:, -1]
        found = np.full((len(histories), items), -np.inf, np.float32)
        found[:, known] = network.similarity_module(states, vectors)[:, 1:].numpy()
        found[~tokens.any(axis=1)] = 0
        return found

    return scores
