"""Peak memory of a whole process that lists for all users of Journey-50. python -m benchmarks.memory"""

import tidewalk as tw
from benchmarks import data
from benchmarks.timing import alone, heading, peak_gigabytes, row


def peak(spec):
    tw.model(spec).fit(data.load("journey-50")).recommend()
    return peak_gigabytes()


if __name__ == "__main__":
    heading("Graph", "Peak GB")
    for graph in ("stg", "tcstg", "lsg"):
        row(graph, alone(peak, graph))
