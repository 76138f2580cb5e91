"""Tune the peers for what comes next on the development splits. Run it again to resume.

python -m benchmarks.next_tune [--sets yoochoose ...] [--peers VSTAN ...] [--trials 30]

The best settings go to benchmarks/next_settings/, and their results on both splits to the user's
cache. SASRec needs an environment with rectools[torch], and is tuned only when it is named.
"""

import argparse
import time
from types import SimpleNamespace

import optuna
from optuna.trial import TrialState

import tidewalk as tw
from benchmarks import next_results, next_sets
from benchmarks.next_peers import PEERS
from benchmarks.next_sets import SETS, SPLITS, WINDOW


def search(name, peer, trials):
    backtest, kind = next_sets.backtest(name, "development"), next_results.peer_named(peer)
    past = backtest.split(WINDOW).past
    # Where nearly everyone comes once, a person is a visit.
    units = ["visit", "user"] if past.visit.max() > 1.2 * past.people else ["user"]

    def figure(entrant):
        return next_sets.figure(name, backtest.outcome((entrant, WINDOW)))

    def objective(trial):
        def judge(scores, epoch):
            found = figure(SimpleNamespace(name=peer, fit=None, fit_next=lambda events: scores))
            trial.report(found, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
            return found

        entrant = kind.suggest(trial, units)
        if peer == "SASRec":
            entrant.judge = judge
        found = figure(entrant)
        trial.set_user_attr("settings", entrant.settings)
        return found

    next_results.KEPT.mkdir(parents=True, exist_ok=True)
    study = optuna.create_study(
        storage=f"sqlite:///{next_results.KEPT}/studies.db",
        study_name=f"{name} {peer} {len(past)}",
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=3),
        load_if_exists=True,
    )
    # A resumed search must not draw its first settings again.
    study.sampler = optuna.samplers.TPESampler(
        seed=len(study.trials), n_startup_trials=8, multivariate=peer != "SASRec"
    )
    for unit in units:
        start = {"unit": unit} | ({} if peer == "SASRec" else {"earlier_visits": 0.1})
        study.enqueue_trial(start | kind.start, skip_if_exists=True)
    done = len(study.get_trials(states=(TrialState.COMPLETE, TrialState.PRUNED)))
    study.optimize(objective, max(0, trials - done))
    return {
        "settings": study.best_trial.user_attrs["settings"],
        "development": round(study.best_value, 5),
        "trials": max(trials, done),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=list(SETS))
    parser.add_argument("--peers", nargs="+", default=list(PEERS))
    parser.add_argument("--trials", type=int, default=30)
    arguments = parser.parse_args()
    for peer in arguments.peers:
        for name in arguments.sets:
            found = search(name, peer, arguments.trials)
            next_results.keep_tuned(name, peer, found)
            for split in SPLITS:
                next_results.peer_results(name, next_sets.backtest(name, split), peer)
            print(
                f"Tuned {peer} on {name} ({time.process_time():.0f} CPU s so far): {found}",
                flush=True,
            )


if __name__ == "__main__":
    with tw.using(threads=1):
        main()
