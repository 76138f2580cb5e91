"""PageRank libraries, each given a ready-made graph and the fewest steps that are accurate."""

from functools import partial

import numpy as np
from scipy.sparse import csr_matrix

from benchmarks import accuracy
from benchmarks.timing import timed

TARGET = 0.995


def diteration(fitted):
    """scikit-network's Gauss-Seidel solver, the quickest of them all in most of our runs."""
    from sknetwork.ranking import PageRank

    damping, matrix = fitted.model.damping, csr_matrix(fitted.graph.to_scipy())
    return lambda restart, steps: PageRank(damping, "diteration", steps, tol=0).fit_predict(
        matrix, restart
    )


def libraries(fitted):
    """{name: function(restart vector, steps)}. igraph's solver takes no steps."""
    import fast_pagerank
    import igraph
    from sknetwork.ranking import PageRank

    damping, matrix = fitted.model.damping, csr_matrix(fitted.graph.to_scipy())
    arcs = matrix.tocoo()
    network = igraph.Graph(matrix.shape[0], np.column_stack([arcs.row, arcs.col]), directed=True)
    network.es["weight"] = arcs.data.tolist()

    return {
        "scikit-network (power)": lambda restart, steps: PageRank(
            damping, "piteration", steps, tol=0
        ).fit_predict(matrix, restart),
        "scikit-network (diteration)": diteration(fitted),
        "fast-pagerank": lambda restart, steps: fast_pagerank.pagerank_power(
            matrix, damping, steps, 0, restart
        ),
        "igraph": lambda restart, steps: np.array(
            network.personalized_pagerank(damping=damping, reset=restart.tolist(), weights="weight")
        ),
    }


class Peers:
    """Seconds a user. Building their graphs and cutting their lists is not counted."""

    def __init__(self, fitted, users, exact):
        self.fitted, self.users, self.exact = fitted, users, exact
        self.restarts = accuracy.restarts(fitted, users)
        self.step = (fitted.model.damping * fitted.graph.to_scipy().T).tocsr().astype(np.float32)
        self.power_steps, values = 0, self.restarts.astype(np.float32)
        while self.wrong_slots(values, slice(None)) > self.allowed:
            values = self.step @ values + self.restarts.astype(np.float32)
            self.power_steps += 1

    @property
    def allowed(self):
        return (1 - TARGET) * 10 * len(self.users) + 1e-9

    def wrong_slots(self, values, lanes):
        scores = accuracy.unseen(
            self.fitted, self.users[lanes], accuracy.by_item(self.fitted, values)
        )
        lists = accuracy.top_ten(scores)
        return (1 - accuracy.share_right(lists, self.exact[:, lanes])) * lists.size

    def scipy_blocks(self):
        """A float32 power iteration on 64 users at a time."""
        restart = np.ascontiguousarray(
            np.resize(self.restarts.T, (64, len(self.restarts))).T, np.float32
        )

        def block():
            values = restart
            for _ in range(self.power_steps):
                values = self.step @ values
                values += restart

        return timed(block, 1)[0] / 64

    def by_library(self):
        seconds = {}
        for name, solve in libraries(self.fitted).items():
            steps = self.fewest_steps(solve) if "diteration" in name else self.power_steps
            runs = [partial(solve, column.copy(), steps) for column in self.restarts.T[:3]]
            seconds[name] = np.median(
                [timed(run, 1)[0] for run in runs[: 1 if name == "igraph" else 3]]
            )
        return seconds

    def fewest_steps(self, solve):
        def is_enough(steps):
            wrong = 0
            for lane, restart in enumerate(self.restarts.T):
                wrong += self.wrong_slots(
                    solve(restart.copy(), steps)[:, None], slice(lane, lane + 1)
                )
                if wrong > self.allowed:
                    return False
            return True

        steps = 2
        while steps < self.power_steps and not is_enough(steps):
            steps += 1 + steps // 10
        return steps
