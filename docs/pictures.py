"""Draw the pictures in these pages. From the repository's root: python -m docs.pictures"""

import tidewalk as tw
from docs import console_picture
from tidewalk.report.canvas import save_picture
from tidewalk.report.drawing import draw_explanation, draw_graph


def main():
    shop = tw.read("examples/shop.csv")
    figures = {
        "explanation": draw_explanation(tw.TCSTG().fit(shop).explain("ada", "P101", top=4)),
        "report-models": tw.evaluate(["auto", "tcstg", "lsg"], shop).figures()["models"],
    }
    for model in tw.BIP(), tw.STG(session="3d"), tw.LSG():
        figures[model.name] = draw_graph(model.fit("examples/guiding.csv").graph)
    for name, figure in figures.items():
        save_picture(figure, f"docs/images/{name}.svg")
    console_picture.main()


if __name__ == "__main__":
    main()
